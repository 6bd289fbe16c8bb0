"""Running totals along an axis. Floats keep their exponents apart, so that no product overflows."""

from collections.abc import Iterator
from typing import NamedTuple

from vyre.array.array import Array
from vyre.array.complex_numbers import call_complex_op
from vyre.array.namespace.arguments import along, tensor
from vyre.array.namespace.elementwise_functions import isfinite
from vyre.ir import Type
from vyre.ir.types import promote

_SAFE_DOUBLINGS = 8
"""After this many, a product of factors from 1/2 to 3 is still within 2^-256 and 2^406."""
_NEGLIGIBLE = -200
"""A term whose exponent is this far below the other's does not change their rounded sum."""


class _Scaled(NamedTuple):
    """Real numbers, as float64 factors times powers of 2."""

    factors: Array
    exponents: Array

    def at(self, index: object) -> "_Scaled":
        return _Scaled(self.factors[index], self.exponents[index])

    def put(self, index: object, values: "_Scaled") -> None:
        self.factors[index], self.exponents[index] = values

    def times(self, other: "_Scaled") -> "_Scaled":
        return _Scaled(self.factors * other.factors, self.exponents + other.exponents)

    def plus(self, other: "_Scaled", sign: int) -> "_Scaled":
        # The exponent of a zero means nothing.
        first = tensor("where", self.factors == 0, other.exponents, self.exponents)
        top = tensor("maximum", first, tensor("where", other.factors == 0, first, other.exponents))
        return _split(self.below(top) + sign * other.below(top), top)

    def below(self, top: Array) -> Array:
        return self.factors * 2.0 ** tensor("clamp", self.exponents - top, _NEGLIGIBLE, 0)

    def value(self) -> Array:
        # The first scaling is exact, and the two reach past both ends of the range.
        exponents = tensor("clamp", self.exponents, -1500, 1500)
        half = tensor("floor", exponents / 2)
        return self.factors * 2.0**half * 2.0 ** (exponents - half)


def _split(x: Array, scale: Array | int = 0) -> _Scaled:
    """Returns x times 2^scale with factors near 1. Zeros, infinities and NaNs stay as they are."""
    exponents = tensor("floor", tensor("log2", abs(x)))
    exponents = tensor("where", isfinite(exponents), tensor("minimum", exponents, 1023), 0)
    return _Scaled(x / 2.0**exponents, exponents + scale)


def _doublings(x: Array, axis: int) -> Iterator[tuple[object, object]]:
    """Yields the indexes that pair each element with the one 1 place before it, then 2, then 4."""
    for distance in (1 << k for k in range((x.shape[axis] - 1).bit_length())):
        yield along(axis, slice(distance, None)), along(axis, slice(-distance))


def _of_reals(x: Array, axis: int) -> Array:
    products = _split(x)
    for count, (later, earlier) in enumerate(_doublings(x, axis), 1):
        products.put(later, products.at(later).times(products.at(earlier)))
        if count % _SAFE_DOUBLINGS == 0:
            products = _split(*products)
    return products.value()


def _of_complex_numbers(x: Array, axis: int) -> Array:
    """Each part has its own exponent, since one may be far smaller than the other."""
    real, imag = _split(x.real), _split(x.imag)
    for later, earlier in _doublings(x, axis):
        a, b, c, d = real.at(later), imag.at(later), real.at(earlier), imag.at(earlier)
        parts = a.times(c).plus(b.times(d), -1), a.times(d).plus(b.times(c), 1)
        real.put(later, parts[0])
        imag.put(later, parts[1])
    joined: Array = call_complex_op("join", real.value(), imag.value())
    return joined


def running_products(x: Array, axis: int) -> Array:
    """Returns the products of each element and all before it along an axis, in the type of x."""
    if (own := x._declared.type).part.floating:
        multiplied = _of_complex_numbers if own.complex else _of_reals
        return multiplied(x.astype(promote(own, Type.F64)), axis).astype(own)
    return running_totals("mul", x, axis)


def running_totals(operation: str, x: Array, axis: int) -> Array:
    """Returns the totals of each element and all before it, under an exact op of `ops.tensor`."""
    totals = x.copy()
    for later, earlier in _doublings(x, axis):
        totals[later] = tensor(operation, totals[earlier], totals[later])
    return totals
