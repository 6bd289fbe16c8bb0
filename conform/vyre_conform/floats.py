"""Float helpers for references and checks: the canonical NaN, exact rounding, and ULP distances."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import accumulate

import numpy as np
from numpy.typing import DTypeLike

from vyre.ir.floats import canonical, is_float
from vyre.ir.types import TYPE_NAMED, Lanes, Type

__all__ = [
    "canonical",
    "distances",
    "exact_fma",
    "exact_mean",
    "exact_prefix_sums",
    "is_float",
    "nearest",
    "parts",
    "ranks",
    "scaled_distances",
]

_UNIT_BITS = 1074


def nearest(exact: Fraction, type: Type = Type.F32) -> float:
    """Returns the value of `type` that is nearest to an exact fraction, with ties to even."""
    place = exact.numerator.bit_length() - exact.denominator.bit_length()
    place -= abs(exact) < Fraction(2) ** place
    unit = Fraction(2) ** (max(place, 1 - type.bias) - type.fraction_bits)
    size = round(abs(exact) / unit) * unit
    return (-1 if exact < 0 else 1) * (math.inf if size >= 2 << type.bias else float(size))


def parts(values: Lanes) -> Lanes:
    """Returns a view of each complex number's two floats in turn. Other arrays stay as they are."""
    return values.view(values.real.dtype) if values.dtype.kind == "c" else values


def ranks(values: Lanes) -> Lanes:
    """Returns each float's position in IEEE 754's totalOrder, where -0 is -1 and +0 is 0."""
    bits = values.view(f"i{values.itemsize}").astype(np.int64)
    return np.where(bits < 0, bits ^ (1 << 8 * values.itemsize - 1) - 1, bits)


def distances(a: Lanes, b: Lanes) -> Lanes:
    """Returns the distance in ULP of each pair of floats. A NaN is infinitely far from a number."""
    a_rank, b_rank = (ranks(each) + np.signbit(each) for each in (a, b))
    a_nan, b_nan = np.isnan(a), np.isnan(b)
    steps = np.subtract(np.maximum(a_rank, b_rank), np.minimum(a_rank, b_rank)).astype(np.uint64)
    return np.select([a_nan & b_nan, a_nan | b_nan], [0, math.inf], steps)


@np.errstate(all="ignore")
def scaled_distances(actual: Lanes, expected: Lanes, scale: Lanes) -> Lanes:
    """Returns the distances in units of the last place of each `scale`, rounded up.

    A scale beyond the type's range means that a partial sum may overflow. Only an expected NaN is
    then checked.
    """
    steps, unit = distances(actual, expected), np.spacing(np.abs(scale).astype(actual.dtype))
    scaled = np.ceil(np.abs(actual.astype(np.float64) - expected) / unit)
    return np.where(np.isfinite(unit) | np.isnan(expected), np.fmin(steps, scaled), 0)


def exact_mean(values: Lanes, count: int, dtype: DTypeLike | None = None) -> float:
    """Returns the sum of some floats divided by `count`, rounded once to `dtype` or their type."""
    if not count:
        return math.nan
    if not np.isfinite(values).all():
        return float(values[~np.isfinite(values)].sum())
    return _rounded(sum(_units(values)), count, values.dtype if dtype is None else dtype)


def exact_prefix_sums(values: Lanes, dtype: DTypeLike) -> Lanes:
    """Returns the sum of each prefix of some floats, from the empty one up, rounded once."""
    finite = np.isfinite(values)
    totals = accumulate(_units(np.where(finite, values, 0)), initial=0)
    infinities = np.cumsum(np.insert(np.where(finite, 0, values), 0, 0))
    return np.where(infinities == 0, [_rounded(each, 1, dtype) for each in totals], infinities)


def _units(values: Lanes) -> Iterator[int]:
    """Each finite float as a whole number of the least subnormal F64."""
    for numerator, denominator in map(float.as_integer_ratio, values.tolist()):
        yield numerator << _UNIT_BITS + 1 - denominator.bit_length()


def _rounded(units: int, count: int, dtype: DTypeLike) -> float:
    if np.dtype(dtype) != np.float64:
        return nearest(Fraction(units, count << _UNIT_BITS), TYPE_NAMED[np.dtype(dtype).name])
    try:
        return units / (count << _UNIT_BITS)  # Python rounds a quotient of integers correctly.
    except OverflowError:
        return -math.inf if units < 0 else math.inf


def exact_fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """Returns a * b + c, rounded once. NumPy decides the signs of zeros, infinities and NaNs."""
    ordinary = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    result = np.where(ordinary, c, a * b + c)
    for at in np.flatnonzero(ordinary & np.isfinite(c)):
        x, y, z = (Fraction(float(each[at])) for each in (a, b, c))
        result[at] = nearest(x * y + z, TYPE_NAMED[a.dtype.name])
    return canonical(result)
