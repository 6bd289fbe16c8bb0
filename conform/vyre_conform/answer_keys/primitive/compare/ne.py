"""NumPy's not_equal."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return np.not_equal(a, b)
