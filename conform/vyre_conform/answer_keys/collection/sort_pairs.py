"""NumPy's stable argsort."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(keys: Lanes, values: Lanes) -> object:
    order = np.argsort(keys, kind="stable")
    return keys[order], values[order]
