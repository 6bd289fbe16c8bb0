"""NumPy's lcm, in 64 bits."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return np.lcm(a.astype(np.uint64), b)
