"""NumPy's right_shift."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return np.right_shift(a, b)
