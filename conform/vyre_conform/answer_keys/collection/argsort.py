"""NumPy's stable argsort."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(x: Lanes) -> object:
    return np.argsort(x, kind="stable")
