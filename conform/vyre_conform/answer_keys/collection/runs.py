"""itertools.groupby."""

from itertools import groupby

import numpy as np

from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Lanes


def reference(x: Lanes) -> object:
    found = [(value, len(list(run))) for value, run in groupby(x.tolist())]
    return np.array([value for value, _ in found], x.dtype), [count for _, count in found]


def valid(x: Lanes) -> list[Lanes]:
    return [x[np.cumsum(seeded(x).random(len(x)) < np.linspace(1, -0.5, len(x))) - 1]]
