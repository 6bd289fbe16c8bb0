"""NumPy's where."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(cond: Lanes, a: Lanes, b: Lanes) -> object:
    return np.where(cond, a, b)
