"""Exact rational arithmetic. Doubles give the zeros' signs, the infinities and the NaNs."""

from fractions import Fraction

import numpy as np

from vyre_conform.floats import canonical, nearest
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes, c: Lanes) -> object:
    result = a.astype(np.float64) * b + c
    for at in np.flatnonzero(np.isfinite(result) & (result != 0)):
        x, y, z = (Fraction(float(each[at])) for each in (a, b, c))
        result[at] = nearest(x * y + z)
    return canonical(result.astype(np.float32))
