"""NumPy's sqrt, and Python's isqrt."""

import math

import numpy as np

from vyre_conform.floats import canonical
from vyre_conform.reference import Lanes


def reference(a: Lanes, exact: bool) -> object:
    return (
        canonical(np.sqrt(a))
        if a.dtype.kind == "f"
        else np.array([math.isqrt(max(x, 0)) for x in a.tolist()])
    )
