"""NumPy's exp, in doubles."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return np.exp(a.astype(np.float64))
