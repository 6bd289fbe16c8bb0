"""A comparison of each element with the one before it."""

import numpy as np

from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Lanes


def reference(x: Lanes) -> object:
    return np.concatenate([x[:1], x[1:][x[1:] != x[:-1]]])


def valid(x: Lanes) -> list[Lanes]:
    return [x[np.cumsum(seeded(x).random(len(x)) < np.linspace(1, -0.5, len(x))) - 1]]
