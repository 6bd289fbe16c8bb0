"""NumPy's bitwise_count."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return np.bitwise_count(a)
