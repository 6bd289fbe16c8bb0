"""NumPy's power. It refuses negative exponents, for which this follows PyTorch."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    inverse = np.where(np.abs(a) == 1, a ** (b & 1), 0).astype(a.dtype)
    return np.where(b < 0, inverse, a ** np.maximum(b, 0))
