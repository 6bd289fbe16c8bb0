"""NumPy's bitwise_and."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return np.bitwise_and(a, b)
