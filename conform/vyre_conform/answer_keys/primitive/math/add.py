"""NumPy's add."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return np.add(a, b)
