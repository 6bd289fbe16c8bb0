"""One bit at a time."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(x: Lanes, new: Lanes, offset: Lanes, count: Lanes) -> object:
    return sum(
        np.where((offset <= k) & (k - offset < count), new >> k - offset & 1, x >> k & 1) << k
        for k in range(32)
    )
