"""NumPy's logical_not."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return np.logical_not(a)
