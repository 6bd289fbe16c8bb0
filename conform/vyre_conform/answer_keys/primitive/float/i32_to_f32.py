"""NumPy's conversion."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return a.astype(np.float32)
