"""In 64 bits, where nothing overflows."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return np.maximum(a.astype(np.int64) - b, 0)
