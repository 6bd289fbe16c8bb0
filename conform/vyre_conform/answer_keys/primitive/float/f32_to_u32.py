"""Clipped as a double."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return np.nan_to_num(a.astype(np.float64)).clip(0, 2**32 - 1)
