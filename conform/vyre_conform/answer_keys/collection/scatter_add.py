"""NumPy's add.at."""

import numpy as np
from numpy.typing import DTypeLike

from vyre_conform.cases.witnesses import indexes
from vyre_conform.reference import Lanes, refusal


def reference(values: Lanes, index: Lanes, size: int, errors: str, dtype: DTypeLike) -> object:
    inside, result = (index >= 0) & (index < size), np.zeros(size, dtype)
    np.add.at(result, index[inside].astype(np.intp), values[inside].astype(dtype))
    return refusal(~inside, errors) or result


def valid(values: Lanes, index: Lanes, size: int, errors: str, dtype: DTypeLike) -> list[Lanes]:
    return [values, indexes(index, size, errors)]
