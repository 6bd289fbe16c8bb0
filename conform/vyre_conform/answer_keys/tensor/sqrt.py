"""NumPy's sqrt, and Python's isqrt."""

import math

import numpy as np

from vyre_conform.floats import canonical, is_float
from vyre_conform.reference import Lanes


def reference(a: Lanes, exact: bool) -> object:
    return (
        canonical(np.sqrt(a))
        if is_float(a.dtype)
        else np.array([math.isqrt(max(x, 0)) for x in a.tolist()])
    )
