"""NumPy's cos, in doubles."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return np.cos(a.astype(np.float64))
