"""NumPy's unique. Of equal floats, the value is the last in a stable sort."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(x: Lanes) -> object:
    counts = np.unique(x, return_counts=True)[1]
    return np.sort(x, kind="stable")[np.cumsum(counts) - 1], counts
