"""NumPy's unique."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(x: Lanes) -> object:
    return np.unique(x, return_counts=True)
