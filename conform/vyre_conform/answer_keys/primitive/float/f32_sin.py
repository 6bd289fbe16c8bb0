"""NumPy's sin, in doubles."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return np.sin(a.astype(np.float64))
