"""Assignment in order."""

import numpy as np

from vyre_conform.reference import Lanes
from vyre_conform.witnesses import seeded


def reference(values: Lanes, index: Lanes, size: int) -> object:
    result = np.zeros(size, values.dtype)
    for at, value in zip(index.tolist(), values, strict=True):
        if 0 <= at < size:
            result[at] = value
    return result


def valid(values: Lanes, index: Lanes, size: int) -> list[Lanes]:
    return [values, seeded(index).integers(-1, size + 1, len(index))]
