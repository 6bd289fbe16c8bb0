"""NumPy's where."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(condition: Lanes, a: Lanes, b: Lanes) -> object:
    return np.where(condition, a, b)
