"""NumPy's stable sort."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(x: Lanes) -> object:
    return np.sort(x, kind="stable")
