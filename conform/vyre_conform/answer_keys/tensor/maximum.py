"""NumPy's maximum, with -0 less than +0."""

import numpy as np

from vyre_conform.floats import canonical, is_float, ranks
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    if not is_float(a.dtype):
        return np.maximum(a, b)
    chosen = np.where(ranks(a) > ranks(b), a, b)
    return canonical(np.where(np.isnan(a) | np.isnan(b), np.nan, chosen))
