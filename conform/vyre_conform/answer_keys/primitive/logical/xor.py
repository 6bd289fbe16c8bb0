"""NumPy's logical_xor."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return np.logical_xor(a, b)
