"""NumPy's clip. The range is never empty."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(x: Lanes, packed: Lanes) -> object:
    lo = packed % 65536
    return np.clip(x, lo, packed // 65536 | lo)
