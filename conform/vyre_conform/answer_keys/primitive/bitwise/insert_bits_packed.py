"""One bit at a time."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(packed: Lanes, x: Lanes) -> object:
    new, offset, count = packed // 1024, packed % 32, packed // 32 % 32
    return sum(
        np.where((offset <= k) & (k - offset < count), new >> k - offset & 1, x >> k & 1) << k
        for k in range(32)
    )
