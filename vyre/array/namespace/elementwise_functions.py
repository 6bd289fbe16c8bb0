"""Functions of each element. Their operands broadcast and promote as those of the operators do."""

import math
from collections.abc import Callable

from vyre.array.array import Array
from vyre.array.complex_numbers import call_complex_op
from vyre.array.namespace.arguments import array, arrays, by_parts, copied, operands, tensor
from vyre.array.operators import operate
from vyre.calls.host_values import Operand
from vyre.calls.signatures import remembering
from vyre.ir import Type
from vyre.ir.types import INTEGERS

_operate: Callable[..., Array] = operate
_complex: Callable[..., Array] = call_complex_op


def _function(name: str, x: Array) -> Array:
    return _complex(name, x) if x._declared.type.complex else tensor(name, x)


def _whole(name: str, x: Array) -> Array:
    return tensor(name, x) if x._declared.type.part.floating else copied(x)


def _truth(x: Array) -> Array:
    return x.astype(Type.BOOL, copy=False)


@remembering
def clip(x: Operand, /, min: Operand | None = None, max: Operand | None = None) -> Array:
    """Returns x, raised to `min` and then lowered to `max`. A NaN is passed on."""
    given = array(x)
    if (own := given._declared.type) in INTEGERS:
        min = None if type(min) is int and min < own.min else min
        max = None if type(max) is int and max > own.max else max
    if min is None:
        return copied(given) if max is None else minimum(given, max)
    return maximum(given, min) if max is None else tensor("clamp", given, min, max)


@remembering
def abs(x: Operand, /) -> Array:
    """Returns the magnitude. The least value of a signed type stays."""
    return _operate("abs", array(x))


@remembering
def acos(x: Operand, /) -> Array:
    """Returns the angle from 0 to pi whose cosine is x."""
    return _function("acos", array(x))


@remembering
def acosh(x: Operand, /) -> Array:
    """Returns the inverse hyperbolic cosine."""
    return _function("acosh", array(x))


@remembering
def add(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 + x2`. Integers wrap."""
    return _operate("add", *operands(x1, x2))


@remembering
def asin(x: Operand, /) -> Array:
    """Returns the angle from -pi/2 to pi/2 whose sine is x."""
    return _function("asin", array(x))


@remembering
def asinh(x: Operand, /) -> Array:
    """Returns the inverse hyperbolic sine."""
    return _function("asinh", array(x))


@remembering
def atan(x: Operand, /) -> Array:
    """Returns the angle from -pi/2 to pi/2 whose tangent is x."""
    return _function("atan", array(x))


@remembering
def atan2(x1: Operand, x2: Operand, /) -> Array:
    """Returns the angle from -pi to pi of the point (x2, x1)."""
    return tensor("atan2", *operands(x1, x2))


@remembering
def atanh(x: Operand, /) -> Array:
    """Returns the inverse hyperbolic tangent."""
    return _function("atanh", array(x))


@remembering
def bitwise_and(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 & x2`."""
    return _operate("and", *operands(x1, x2))


@remembering
def bitwise_invert(x: Operand, /) -> Array:
    """Returns x with each bit flipped."""
    return ~array(x)


@remembering
def bitwise_left_shift(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 << x2`."""
    return _operate("shl", *operands(x1, x2))


@remembering
def bitwise_or(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 | x2`."""
    return _operate("or", *operands(x1, x2))


@remembering
def bitwise_right_shift(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 >> x2`."""
    return _operate("shr", *operands(x1, x2))


@remembering
def bitwise_xor(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 ^ x2`."""
    return _operate("xor", *operands(x1, x2))


@remembering
def ceil(x: Operand, /) -> Array:
    """Returns the least whole number that is not below x."""
    return _whole("ceil", array(x))


@remembering
def conj(x: Operand, /) -> Array:
    """Returns the complex conjugate, which for real numbers is a copy."""
    given = array(x)
    return _complex("conj", given) if given._declared.type.complex else copied(given)


@remembering
def copysign(x1: Operand, x2: Operand, /) -> Array:
    """Returns x1 with the sign bit of x2."""
    return tensor("copysign", *operands(x1, x2))


@remembering
def cos(x: Operand, /) -> Array:
    """Returns the cosine of an angle in radians."""
    return _function("cos", array(x))


@remembering
def cosh(x: Operand, /) -> Array:
    """Returns the hyperbolic cosine."""
    return _function("cosh", array(x))


@remembering
def divide(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 / x2`, which for integers is float64."""
    return _operate("div", *operands(x1, x2))


@remembering
def equal(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 == x2`."""
    return _operate("eq", *operands(x1, x2))


@remembering
def exp(x: Operand, /) -> Array:
    """Returns e to the power x."""
    return _function("exp", array(x))


@remembering
def expm1(x: Operand, /) -> Array:
    """Returns `exp(x) - 1`, accurately for a small x too."""
    return _function("expm1", array(x))


@remembering
def floor(x: Operand, /) -> Array:
    """Returns the greatest whole number that is not above x."""
    return _whole("floor", array(x))


@remembering
def floor_divide(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 // x2`."""
    return _operate("floor_div", *operands(x1, x2))


@remembering
def greater(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 > x2`."""
    return _operate("gt", *operands(x1, x2))


@remembering
def greater_equal(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 >= x2`."""
    return _operate("ge", *operands(x1, x2))


@remembering
def hypot(x1: Operand, x2: Operand, /) -> Array:
    """Returns `sqrt(x1**2 + x2**2)`, with no overflow on the way."""
    return tensor("hypot", *operands(x1, x2))


@remembering
def imag(x: Operand, /) -> Array:
    """Returns `x.imag`, a view of the imaginary parts."""
    return array(x).imag


@remembering
def isfinite(x: Operand, /) -> Array:
    """Returns whether no part of x is infinite or a NaN."""
    if (given := array(x))._declared.type.complex:
        return isfinite(given.real) & isfinite(given.imag)
    return abs(given) < math.inf


@remembering
def isinf(x: Operand, /) -> Array:
    """Returns whether a part of x is an infinity of either sign."""
    if (given := array(x))._declared.type.complex:
        return isinf(given.real) | isinf(given.imag)
    return abs(given) == math.inf


@remembering
def isnan(x: Operand, /) -> Array:
    """Returns whether a part of x is a NaN."""
    return not_equal(given := array(x), given)


@remembering
def less(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 < x2`."""
    return _operate("lt", *operands(x1, x2))


@remembering
def less_equal(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 <= x2`."""
    return _operate("le", *operands(x1, x2))


@remembering
def log(x: Operand, /) -> Array:
    """Returns the natural logarithm."""
    return _function("log", array(x))


@remembering
def log10(x: Operand, /) -> Array:
    """Returns the logarithm to base 10."""
    return _function("log10", array(x))


@remembering
def log1p(x: Operand, /) -> Array:
    """Returns `log(1 + x)`, accurately for a small x too."""
    return _function("log1p", array(x))


@remembering
def log2(x: Operand, /) -> Array:
    """Returns the logarithm to base 2."""
    return _function("log2", array(x))


@remembering
def logaddexp(x1: Operand, x2: Operand, /) -> Array:
    """Returns `log(exp(x1) + exp(x2))`, with no overflow on the way."""
    return tensor("logaddexp", *operands(x1, x2))


@remembering
def logical_and(x1: Operand, x2: Operand, /) -> Array:
    """Returns whether both are true."""
    return tensor("and", *map(_truth, arrays((x1, x2))))


@remembering
def logical_not(x: Operand, /) -> Array:
    """Returns whether x is false or zero."""
    return ~_truth(array(x))


@remembering
def logical_or(x1: Operand, x2: Operand, /) -> Array:
    """Returns whether either is true."""
    return tensor("or", *map(_truth, arrays((x1, x2))))


@remembering
def logical_xor(x1: Operand, x2: Operand, /) -> Array:
    """Returns whether exactly one is true."""
    return tensor("xor", *map(_truth, arrays((x1, x2))))


@remembering
def maximum(x1: Operand, x2: Operand, /) -> Array:
    """Returns the greater operand. A NaN is passed on."""
    return _operate("maximum", *operands(x1, x2))


@remembering
def minimum(x1: Operand, x2: Operand, /) -> Array:
    """Returns the lesser operand. A NaN is passed on."""
    return _operate("minimum", *operands(x1, x2))


@remembering
def multiply(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 * x2`. Integers wrap."""
    return _operate("mul", *operands(x1, x2))


@remembering
def negative(x: Operand, /) -> Array:
    """Returns `-x`."""
    return -array(x)


@remembering
def nextafter(x1: Operand, x2: Operand, /) -> Array:
    """Returns the float next to x1 in the direction of x2."""
    return tensor("nextafter", *operands(x1, x2))


@remembering
def not_equal(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 != x2`."""
    return _operate("ne", *operands(x1, x2))


@remembering
def positive(x: Operand, /) -> Array:
    """Returns `+x`, which is a copy."""
    return +array(x)


@remembering
def pow(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 ** x2`. A negative power of an integer is a DataError."""
    return _operate("pow", *operands(x1, x2))


@remembering
def real(x: Operand, /) -> Array:
    """Returns `x.real`, a view of the real parts."""
    return array(x).real


@remembering
def reciprocal(x: Operand, /) -> Array:
    """Returns `1 / x`."""
    given = array(x)
    return _operate("inverse", given) if given._declared.type.complex else tensor("inverse", given)


@remembering
def remainder(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 % x2`, which has the sign of x2."""
    return _operate("mod", *operands(x1, x2))


@remembering
def round(x: Operand, /) -> Array:
    """Returns the nearest whole number. A tie goes to the even one."""
    return by_parts(lambda part: _whole("round", part), array(x))


@remembering
def sign(x: Operand, /) -> Array:
    """Returns x divided by its magnitude, or 0 for 0. A NaN is passed on."""
    return _function("sign", array(x))


@remembering
def signbit(x: Operand, /) -> Array:
    """Returns whether the sign bit is set, as it is in -0."""
    return tensor("signbit", array(x))


@remembering
def sin(x: Operand, /) -> Array:
    """Returns the sine of an angle in radians."""
    return _function("sin", array(x))


@remembering
def sinh(x: Operand, /) -> Array:
    """Returns the hyperbolic sine."""
    return _function("sinh", array(x))


@remembering
def sqrt(x: Operand, /) -> Array:
    """Returns the square root."""
    return _function("sqrt", array(x))


@remembering
def square(x: Operand, /) -> Array:
    """Returns `x * x`."""
    given = array(x)
    return given * given if given._declared.type.complex else tensor("square", given)


@remembering
def subtract(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 - x2`. Integers wrap."""
    return _operate("sub", *operands(x1, x2))


@remembering
def tan(x: Operand, /) -> Array:
    """Returns the tangent of an angle in radians."""
    return _function("tan", array(x))


@remembering
def tanh(x: Operand, /) -> Array:
    """Returns the hyperbolic tangent."""
    return _function("tanh", array(x))


@remembering
def trunc(x: Operand, /) -> Array:
    """Returns the whole part, with the sign of x."""
    return _whole("trunc", array(x))
