"""Float helpers for references and checks: the canonical NaN, exact rounding, and ULP distances."""

import math
from fractions import Fraction

import numpy as np

from vyre.ir.floats import canonical
from vyre.ir.types import TYPE_NAMED, Lanes, Type

__all__ = [
    "canonical",
    "distances",
    "exact_fma",
    "exact_mean",
    "nearest",
    "ranks",
    "scaled_distances",
]


def nearest(exact: Fraction, type: Type = Type.F32) -> float:
    """Returns the value of `type` that is nearest to an exact fraction, with ties to even."""
    place = exact.numerator.bit_length() - exact.denominator.bit_length()
    place -= abs(exact) < Fraction(2) ** place
    unit = Fraction(2) ** (max(place, 1 - type.bias) - type.fraction_bits)
    size = round(abs(exact) / unit) * unit
    return (-1 if exact < 0 else 1) * (math.inf if size >= 2 << type.bias else float(size))


def ranks(values: Lanes) -> Lanes:
    """Returns each float's position in IEEE 754's totalOrder, where -0 is -1 and +0 is 0."""
    bits = values.view(f"i{values.itemsize}").astype(np.int64)
    return np.where(bits < 0, bits ^ (1 << 8 * values.itemsize - 1) - 1, bits)


def distances(a: Lanes, b: Lanes) -> Lanes:
    """Returns the distance in ULP of each pair of floats. A NaN is infinitely far from a number."""
    a_rank, b_rank = (ranks(each) + np.signbit(each) for each in (a, b))
    a_nan, b_nan = np.isnan(a), np.isnan(b)
    steps = (np.maximum(a_rank, b_rank) - np.minimum(a_rank, b_rank)).astype(np.uint64)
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


def exact_mean(values: Lanes, count: int) -> float:
    """The F32 that the sum of some floats, divided by `count`, rounds to."""
    if not count:
        return math.nan
    if not np.isfinite(values).all():
        return float(values[~np.isfinite(values)].sum())
    units = sum(map(int, (values.astype(np.float64) * 2.0**149).tolist()))
    return nearest(Fraction(units, count << 149))


def exact_fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """Returns a * b + c, rounded once. NumPy decides the signs of zeros, infinities and NaNs."""
    ordinary = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    result = np.where(ordinary, c, a * b + c)
    for at in np.flatnonzero(ordinary & np.isfinite(c)):
        x, y, z = (Fraction(float(each[at])) for each in (a, b, c))
        result[at] = nearest(x * y + z, TYPE_NAMED[a.dtype.name])
    return canonical(result)
