"""The first occurrences that NumPy's unique finds, with no two NaNs equal."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(x: Lanes) -> object:
    return x[np.unique(x, return_index=True, equal_nan=False)[1]]
