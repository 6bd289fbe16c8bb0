"""itertools.groupby, by the rank that NumPy's unique gives each element."""

from itertools import groupby

import numpy as np

from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Lanes


def reference(x: Lanes) -> object:
    ranks = np.unique(x, return_inverse=True)[1]
    counts = np.array([len(list(run)) for _, run in groupby(ranks.tolist())], int)
    return x[np.cumsum(counts) - 1], counts


def valid(x: Lanes) -> list[Lanes]:
    return [x[np.cumsum(seeded(x).random(len(x)) < np.linspace(1, -0.5, len(x))) - 1]]
