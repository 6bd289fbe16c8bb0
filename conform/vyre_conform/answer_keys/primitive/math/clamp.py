"""NumPy's clip, which would give hi for an empty range."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(x: Lanes, lo: Lanes, hi: Lanes) -> object:
    return np.where(hi < lo, lo, np.clip(x, lo, hi))
