"""NumPy's tanh, in doubles."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return np.tanh(a.astype(np.float64))
