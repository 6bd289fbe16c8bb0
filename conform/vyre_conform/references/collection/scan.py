"""NumPy's cumsum."""

import numpy as np
from numpy.typing import DTypeLike

from vyre_conform.reference import Lanes


def reference(x: Lanes, exclusive: bool, dtype: DTypeLike) -> object:
    sums = np.cumsum(np.insert(x, 0, 0), dtype=dtype)
    return sums[:-1] if exclusive else sums[1:]
