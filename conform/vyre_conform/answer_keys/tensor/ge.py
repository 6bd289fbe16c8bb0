"""NumPy's greater_equal."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return np.greater_equal(a, b)
