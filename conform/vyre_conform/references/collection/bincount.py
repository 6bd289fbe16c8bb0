"""NumPy's bincount."""

import numpy as np

from vyre_conform.reference import Lanes
from vyre_conform.witnesses import seeded


def reference(x: Lanes, bins: int) -> object:
    return np.bincount(x[(x >= 0) & (x < bins)].astype(np.intp), minlength=bins)


def valid(x: Lanes, bins: int) -> list[Lanes]:
    return [seeded(x).integers(-1, bins + 1, len(x))]
