"""The number of powers of two that divide the value."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return sum(a.astype(np.uint64) % 2**k == 0 for k in range(1, 33))
