"""NumPy's indexing."""

import numpy as np

from vyre_conform.reference import Lanes
from vyre_conform.witnesses import seeded


def reference(x: Lanes, index: Lanes) -> object:
    inside, result = (index >= 0) & (index < len(x)), np.zeros(len(index), x.dtype)
    result[inside] = x[index[inside]]
    return result


def valid(x: Lanes, index: Lanes) -> list[Lanes]:
    return [x[:1000], seeded(index).integers(-2, len(x[:1000]) + 2, len(index))]
