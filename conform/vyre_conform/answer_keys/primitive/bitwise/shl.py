"""A product with a power of two."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(x: Lanes, count: Lanes) -> object:
    return x.astype(np.uint64) * 2 ** (count % 32)
