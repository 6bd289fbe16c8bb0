"""A negation where the signs differ, which keeps the payload of a NaN."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    word = f"u{a.itemsize}"
    flipped = (a.view(word) ^ 1 << 8 * a.itemsize - 1).view(a.dtype)
    return np.where(np.signbit(a) == np.signbit(b), a, flipped)
