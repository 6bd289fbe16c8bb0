"""NumPy's add.at."""

import numpy as np

from vyre_conform.reference import Lanes, refusal
from vyre_conform.witnesses import indexes


def reference(values: Lanes, index: Lanes, size: int, errors: str) -> object:
    inside, result = (index >= 0) & (index < size), np.zeros(size, values.dtype)
    np.add.at(result, index[inside].astype(np.intp), values[inside])
    return refusal(~inside, errors) or result


def valid(values: Lanes, index: Lanes, size: int, errors: str) -> list[Lanes]:
    return [values, indexes(index, size, errors)]
