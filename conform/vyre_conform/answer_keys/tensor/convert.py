"""Compares the values, as Python's integers, with what NumPy's astype makes of them."""

import numpy as np
from numpy.typing import DTypeLike

from vyre_conform.reference import Lanes, Refused


def reference(x: Lanes, dtype: DTypeLike) -> object:
    if x.dtype == np.bool:
        # Any byte but 0 is true, and a result is 0 or 1. From Bool to Bool, astype copies the byte.
        x = x.view(np.uint8) != 0
    changed = x.astype(dtype).astype(object) != x.astype(object)
    return Refused(int(changed.argmax())) if changed.any() else x.astype(dtype)


def valid(x: Lanes, dtype: DTypeLike) -> list[Lanes]:
    return [np.where(x.astype(dtype).astype(object) == x.astype(object), x, x.dtype.type(1))]
