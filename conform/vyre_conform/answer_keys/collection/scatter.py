"""Assignment in order."""

import numpy as np

from vyre_conform.cases.witnesses import indexes
from vyre_conform.reference import Lanes, refusal


def reference(values: Lanes, index: Lanes, size: int, errors: str) -> object:
    result = np.zeros(size, values.dtype)
    for at, value in zip(index.tolist(), values, strict=True):
        if 0 <= at < size:
            result[at] = value
    return refusal((index < 0) | (index >= size), errors) or result


def valid(values: Lanes, index: Lanes, size: int, errors: str) -> list[Lanes]:
    return [values, indexes(index, size, errors)]
