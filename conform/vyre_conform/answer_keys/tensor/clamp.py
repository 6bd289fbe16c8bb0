"""NumPy's clip, with -0 less than +0."""

import numpy as np

from vyre_conform.floats import canonical, is_float, ranks
from vyre_conform.reference import Lanes


def reference(x: Lanes, low: Lanes, high: Lanes) -> object:
    if not is_float(x.dtype):
        return np.clip(x, low, high)
    raised = np.where(ranks(x) < ranks(low), low, x)
    lowered = np.where(ranks(high) < ranks(raised), high, raised)
    return canonical(np.where(np.isnan(np.clip(x, low, high)), np.nan, lowered))
