"""NumPy's log, in doubles."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return np.log(a.astype(np.float64))
