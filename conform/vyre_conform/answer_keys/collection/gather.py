"""NumPy's indexing."""

import numpy as np

from vyre_conform.cases.witnesses import indexes
from vyre_conform.reference import Lanes, refusal


def reference(x: Lanes, index: Lanes, errors: str) -> object:
    inside, result = (index >= 0) & (index < len(x)), np.zeros(len(index), x.dtype)
    result[inside] = x[index[inside]]
    return refusal(~inside, errors) or result


def valid(x: Lanes, index: Lanes, errors: str) -> list[Lanes]:
    return [x[:1000], indexes(index, len(x[:1000]), errors)]
