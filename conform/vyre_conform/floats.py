"""Floats for references and checks: the one NaN, exact rounding, and distances in ULP."""

import math
from fractions import Fraction

import numpy as np

from vyre.ir.floats import canonical
from vyre.ir.types import Lanes

__all__ = ["canonical", "distances", "nearest", "ranks"]


def nearest(exact: Fraction) -> float:
    """The F32 that a number rounds to, ties to even."""
    place = exact.numerator.bit_length() - exact.denominator.bit_length()
    place -= abs(exact) < Fraction(2) ** place
    unit = Fraction(2) ** max(place - 23, -149)
    size = round(abs(exact) / unit) * unit
    return (-1 if exact < 0 else 1) * (math.inf if size >= 2**128 else float(size))


def ranks(values: Lanes) -> Lanes:
    """Each float's place in IEEE's totalOrder, in which -0 is -1 and +0 is 0."""
    bits = values.view(f"i{values.itemsize}").astype(np.int64)
    return np.where(bits < 0, ~bits - (1 << 8 * values.itemsize - 1), bits)


def distances(a: Lanes, b: Lanes) -> Lanes:
    """How many steps from each float to the other. A NaN is any distance from a number."""
    a_rank, b_rank = (ranks(each) + np.signbit(each) for each in (a, b))
    a_nan, b_nan = np.isnan(a), np.isnan(b)
    return np.where(a_nan != b_nan, math.inf, np.abs(a_rank - b_rank) * ~a_nan)
