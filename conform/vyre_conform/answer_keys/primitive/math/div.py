"""NumPy's floor_divide."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return np.floor_divide(a, b)
