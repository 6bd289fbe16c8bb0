"""In 64 bits, where nothing overflows."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return np.abs(a.astype(np.int32).astype(np.int64))
