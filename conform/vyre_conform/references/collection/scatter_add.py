"""NumPy's add.at."""

import numpy as np

from vyre_conform.reference import Lanes
from vyre_conform.witnesses import seeded


def reference(values: Lanes, index: Lanes, size: int) -> object:
    inside, result = (index >= 0) & (index < size), np.zeros(size, values.dtype)
    np.add.at(result, index[inside].astype(np.intp), values[inside])
    return result


def valid(values: Lanes, index: Lanes, size: int) -> list[Lanes]:
    return [values, seeded(index).integers(-1, size + 1, len(index))]
