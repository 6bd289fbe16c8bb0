"""NumPy's ufuncs, and its other functions of each element."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from inspect import Parameter, Signature, signature
from typing import Any

import numpy as np

import vyre as xp
from vyre import Array
from vyre.array import writing
from vyre.array.namespace.arguments import (
    Axes,
    array,
    arrays,
    axis_of,
    by_parts,
    copied,
    integers,
    tensor,
)
from vyre.array.namespace.running_products import running_totals
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand
from vyre.errors import BadValue, LacksOption
from vyre.ir import Type
from vyre.ir.types import INTEGERS

__all__ = [
    "abs",
    "absolute",
    "acos",
    "acosh",
    "add",
    "allclose",
    "angle",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "around",
    "array_equal",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "ceil",
    "clip",
    "conj",
    "conjugate",
    "copysign",
    "cos",
    "cosh",
    "deg2rad",
    "degrees",
    "divide",
    "divmod",
    "equal",
    "errstate",
    "exp",
    "exp2",
    "expm1",
    "fabs",
    "floor",
    "floor_divide",
    "fmax",
    "fmin",
    "greater",
    "greater_equal",
    "hypot",
    "invert",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "left_shift",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "matmul",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "nan_to_num",
    "negative",
    "nextafter",
    "not_equal",
    "positive",
    "pow",
    "power",
    "rad2deg",
    "radians",
    "reciprocal",
    "remainder",
    "right_shift",
    "rint",
    "round",
    "sign",
    "signbit",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "true_divide",
    "trunc",
]

_OPTIONS = (
    Parameter("out", Parameter.POSITIONAL_OR_KEYWORD, default=None),
    Parameter("where", Parameter.KEYWORD_ONLY, default=True),
)
_REDUCTIONS: dict[str, Callable[..., Array]] = {
    "add": xp.sum,
    "multiply": xp.prod,
    "maximum": xp.max,
    "minimum": xp.min,
    "logical_and": xp.all,
    "logical_or": xp.any,
}


def _delivered(name: str, result: Array, out: Any, where: Operand = True) -> Array:
    """Returns a function's result, or else `out` with the result written to it."""
    if out is None:
        if where is not True:
            raise LacksOption("where= leaves the other elements undefined", "pass out= too")
        return result
    if not isinstance(target := out[0] if isinstance(out, tuple) else out, Array):
        raise BadValue(f"out cannot be a {type(target).__name__}", "pass an Array")
    if target._is_scalar:
        raise BadValue("out cannot be a scalar", "assign the result to the name")
    if result.shape != target.shape:
        result = xp.broadcast_to(result, target.shape).copy()
    if where is True:
        writing.update(target, result, name)
    else:
        writing.update(everywhere := target.copy(), result, name)
        writing.update(target, xp.where(where, everywhere, target), name)
    return target


class ufunc:
    """A function of each element that takes `out` and `where`. A few also reduce and accumulate."""

    def __init__(self, function: Callable[..., Array]) -> None:
        operands = [
            x.replace(kind=x.POSITIONAL_ONLY) for x in signature(function).parameters.values()
        ]
        self._function, self.nin = function, len(operands)
        self.__name__, self.__doc__ = function.__name__.lstrip("_"), function.__doc__
        self.__signature__ = Signature([*operands, *_OPTIONS])

    def __repr__(self) -> str:
        return f"<vyre ufunc {self.__name__!r}>"

    def __call__(
        self, *args: Operand, out: Any = None, where: Operand = True, **others: object
    ) -> Array:
        """Returns the function of the operands, and writes it to `out`, wherever `where` holds."""
        if others or len(args) not in (self.nin, self.nin + (out is None)):
            operands = "two operands" if self.nin == 2 else "one operand"
            problem = f"{self.__name__} takes {operands}, and no options but out and where"
            raise LacksOption(problem, "use astype() in place of dtype=")
        result, out = self._function(*args[: self.nin]), (*args, out)[self.nin]
        return _delivered(self.__name__, result, out, where)

    @explained
    def outer(self, A: Operand, B: Operand, /) -> Array:
        """Returns the function of every pair of an element of A and one of B."""
        a, b = arrays((A, B))
        return self(a[(..., *[None] * b.ndim)], b)

    @explained
    def reduce(self, array: Operand, axis: Axes = 0, *, keepdims: bool = False) -> Array:
        """Returns the sum, the product or the like over some axes."""
        self._require("reduce", *_REDUCTIONS)
        return _REDUCTIONS[self.__name__](array, axis=axis, keepdims=keepdims)

    @explained
    def accumulate(self, array: Operand, axis: int = 0) -> Array:
        """Returns the running sums, products, maxima or minima along an axis."""
        self._require("accumulate", "add", "multiply", "maximum", "minimum")
        (given,) = arrays([array])
        if self.__name__ in ("add", "multiply"):
            return given.cumsum(axis) if self.__name__ == "add" else given.cumprod(axis)
        numbers = given.astype(Type.U8) if given.dtype == bool else given
        running = running_totals(self.__name__, numbers, axis_of(axis, given.ndim))
        return running.astype(given.dtype, copy=False)

    @explained
    def at(self, a: Array, indices: Any, b: Operand, /) -> None:
        """Adds b to `a[indices]` or subtracts it, exactly, each time that a position is named."""
        self._require("at", "add", "subtract")
        if not isinstance(a, Array):
            raise BadValue(f"at cannot write to a {type(a).__name__}", "pass an Array")
        added: Any = b if type(b) in (int, float) else array(b)
        if not np.can_cast(xp.result_type(a, added), a.dtype, "same_kind"):
            problem = f"{self.__name__}.at would round each value to {a.dtype} first"
            raise BadValue(problem, "convert the values with astype() first")
        places = xp.arange(a.size, device=a.device).reshape(a.shape)[indices]
        values = xp.full(places.shape, b, dtype=a.dtype, device=a.device)
        values = values if self.__name__ == "add" else -values
        a[...] = tensor(
            "index_add", a.reshape(-1), places.reshape(-1), values.reshape(-1), 0
        ).reshape(a.shape)

    def _require(self, method: str, *names: str) -> None:
        if self.__name__ not in names:
            fix = "use it on " + ", ".join(names) + ", or write a loop"
            raise LacksOption(f"vyre's {self.__name__} has no method {method}", fix)


def _inexact(x: Operand) -> Array:
    """Returns floats as they are, and other numbers in the least float type that holds them."""
    if (given := array(x))._declared.type.part.floating:
        return given
    return given.astype(xp.result_type(given, xp.float16))


def _rint(x: Operand) -> Array:
    """Returns the nearest whole number, as a float."""
    return xp.round(_inexact(x))


def _fabs(x: Operand) -> Array:
    """Returns the magnitude, as a float."""
    return xp.abs(_inexact(x))


def _exp2(x: Operand) -> Array:
    """Returns 2 to the power x."""
    return xp.pow(2, _inexact(x))


def _radians(x: Operand) -> Array:
    """Returns an angle in degrees as radians."""
    return _inexact(x) * (math.pi / 180)


def _degrees(x: Operand) -> Array:
    """Returns an angle in radians as degrees."""
    return _inexact(x) * (180 / math.pi)


def _reciprocal(x: Operand) -> Array:
    """Returns 1 / x for floats."""
    if not array(x)._declared.type.part.floating:
        raise LacksOption("NumPy's reciprocal of an integer is an integer", "write 1 / x or 1 // x")
    return xp.reciprocal(x)


def _fmax(x1: Operand, x2: Operand) -> Array:
    """Returns the greater of two numbers, or the one that is not NaN."""
    return xp.maximum(xp.where(xp.isnan(x1), x2, x1), xp.where(xp.isnan(x2), x1, x2))


def _fmin(x1: Operand, x2: Operand) -> Array:
    """Returns the lesser of two numbers, or the one that is not NaN."""
    return xp.minimum(xp.where(xp.isnan(x1), x2, x1), xp.where(xp.isnan(x2), x1, x2))


abs = absolute = ufunc(xp.abs)
acos = arccos = ufunc(xp.acos)
acosh = arccosh = ufunc(xp.acosh)
add = ufunc(xp.add)
asin = arcsin = ufunc(xp.asin)
asinh = arcsinh = ufunc(xp.asinh)
atan = arctan = ufunc(xp.atan)
atan2 = arctan2 = ufunc(xp.atan2)
atanh = arctanh = ufunc(xp.atanh)
bitwise_and = ufunc(xp.bitwise_and)
bitwise_invert = bitwise_not = invert = ufunc(xp.bitwise_invert)
bitwise_left_shift = left_shift = ufunc(xp.bitwise_left_shift)
bitwise_or = ufunc(xp.bitwise_or)
bitwise_right_shift = right_shift = ufunc(xp.bitwise_right_shift)
bitwise_xor = ufunc(xp.bitwise_xor)
ceil = ufunc(xp.ceil)
conj = conjugate = ufunc(xp.conj)
copysign = ufunc(xp.copysign)
cos = ufunc(xp.cos)
cosh = ufunc(xp.cosh)
degrees = rad2deg = ufunc(_degrees)
divide = true_divide = ufunc(xp.divide)
equal = ufunc(xp.equal)
exp = ufunc(xp.exp)
exp2 = ufunc(_exp2)
expm1 = ufunc(xp.expm1)
fabs = ufunc(_fabs)
floor = ufunc(xp.floor)
floor_divide = ufunc(xp.floor_divide)
fmax = ufunc(_fmax)
fmin = ufunc(_fmin)
greater = ufunc(xp.greater)
greater_equal = ufunc(xp.greater_equal)
hypot = ufunc(xp.hypot)
isfinite = ufunc(xp.isfinite)
isinf = ufunc(xp.isinf)
isnan = ufunc(xp.isnan)
less = ufunc(xp.less)
less_equal = ufunc(xp.less_equal)
log = ufunc(xp.log)
log10 = ufunc(xp.log10)
log1p = ufunc(xp.log1p)
log2 = ufunc(xp.log2)
logaddexp = ufunc(xp.logaddexp)
logical_and = ufunc(xp.logical_and)
logical_not = ufunc(xp.logical_not)
logical_or = ufunc(xp.logical_or)
logical_xor = ufunc(xp.logical_xor)
matmul = ufunc(xp.matmul)
maximum = ufunc(xp.maximum)
minimum = ufunc(xp.minimum)
multiply = ufunc(xp.multiply)
negative = ufunc(xp.negative)
nextafter = ufunc(xp.nextafter)
not_equal = ufunc(xp.not_equal)
positive = ufunc(xp.positive)
pow = power = ufunc(xp.pow)
radians = deg2rad = ufunc(_radians)
reciprocal = ufunc(_reciprocal)
remainder = mod = ufunc(xp.remainder)
rint = ufunc(_rint)
sign = ufunc(xp.sign)
signbit = ufunc(xp.signbit)
sin = ufunc(xp.sin)
sinh = ufunc(xp.sinh)
sqrt = ufunc(xp.sqrt)
square = ufunc(xp.square)
subtract = ufunc(xp.subtract)
tan = ufunc(xp.tan)
tanh = ufunc(xp.tanh)
trunc = ufunc(xp.trunc)


@explained
def round(a: Operand, decimals: int = 0) -> Array:
    """Returns each number scaled by 10 to the power `decimals`, rounded, and scaled back."""
    (decimals,) = integers([decimals], "a count of decimals")
    given, scale = array(a), float(10 ** min(max(decimals, -decimals), 308))
    if not decimals or (decimals > 0 and given._declared.type in INTEGERS):
        return xp.round(given)
    if decimals > 0:
        return by_parts(lambda part: xp.round(part * scale) / scale, given)
    return by_parts(lambda part: xp.round(part / scale) * scale, given).astype(
        given.dtype, copy=False
    )


around = round


@explained
def clip(
    a: Operand,
    a_min: Operand | None = None,
    a_max: Operand | None = None,
    out: Array | None = None,
    *,
    min: Operand | None = None,
    max: Operand | None = None,
) -> Array:
    """Returns each element, raised to a lower bound and then lowered to an upper one."""
    clipped = xp.clip(a, min if a_min is None else a_min, max if a_max is None else a_max)
    return _delivered("clip", clipped, out)


@explained
def divmod(x1: Operand, x2: Operand, /) -> tuple[Array, Array]:
    """Returns `floor_divide` and `remainder` of two operands."""
    return xp.floor_divide(x1, x2), xp.remainder(x1, x2)


@explained
def nan_to_num(
    x: Operand, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Array:
    """Returns x with a number for each NaN and infinity, by default 0 and the type's extremes."""
    if not (given := array(x))._declared.type.part.floating:
        return copied(given)
    most = xp.finfo(given).max
    high, low = most if posinf is None else posinf, -most if neginf is None else neginf

    def replaced(part: Array) -> Array:
        finite = xp.where(part == math.inf, high, xp.where(part == -math.inf, low, part))
        return xp.where(xp.isnan(part), nan, finite)

    return by_parts(replaced, given)


@explained
def isclose(
    a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Array:
    """Returns whether each pair is equal, or finite and within `atol + rtol * abs(b)`."""
    x, y = (each * 1.0 for each in arrays((a, b)))
    if type(b) in (int, float) and x._declared.type.part.floating:
        y = y.astype(x.dtype, copy=False)
    close = ((xp.abs(x - y) <= atol + rtol * xp.abs(y)) & xp.isfinite(y)) | (x == y)
    return close | (xp.isnan(x) & xp.isnan(y)) if equal_nan else close


@explained
def allclose(
    a: Operand, b: Operand, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Returns whether `isclose` holds for every pair."""
    return bool(xp.all(isclose(a, b, rtol, atol, equal_nan)))


@explained
def array_equal(a1: Operand, a2: Operand, equal_nan: bool = False) -> bool:
    """Returns whether two arrays have one shape and equal elements."""
    x, y = arrays((a1, a2))
    return x.shape == y.shape and bool(xp.all((x == y) | ((x != x) & (y != y) & equal_nan)))


@explained
def angle(z: Operand) -> Array:
    """Returns the angle of a complex number from the positive real axis, in radians."""
    given = array(z)
    return xp.atan2(given.imag, given.real)


@explained
def errstate(**settings: str) -> AbstractContextManager[None]:
    """Returns a context that does nothing, since vyre never warns about a float."""
    if {*settings.values()} - {"ignore", "warn"}:
        raise LacksOption("vyre cannot raise an error for a float", "test results with isfinite()")
    return nullcontext()
