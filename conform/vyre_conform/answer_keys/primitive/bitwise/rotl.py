"""A window onto two copies of the word."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(x: Lanes, count: Lanes) -> object:
    return x.astype(np.uint64) * 0x1_0000_0001 << count % 32 >> 32
