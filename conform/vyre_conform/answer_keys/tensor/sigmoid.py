"""The definition, in doubles."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return 1 / (1 + np.exp(-a.astype(np.float64)))
