"""NumPy's bincount."""

import numpy as np

from vyre_conform.cases.witnesses import indexes
from vyre_conform.reference import Lanes, refusal


def reference(x: Lanes, bins: int, errors: str) -> object:
    inside = (x >= 0) & (x < bins)
    return refusal(~inside, errors) or np.bincount(x[inside].astype(np.intp), minlength=bins)


def valid(x: Lanes, bins: int, errors: str) -> list[Lanes]:
    return [indexes(x, bins, errors)]
