"""NumPy's argmin."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Lanes


def reference(x: Lanes, axis: int | None, keepdims: bool) -> object:
    return np.argmin(x, axis, keepdims=keepdims)


def valid(x: Lanes, axis: int | None, keepdims: bool) -> list[Lanes]:
    """So few different values that a line has ties."""
    return [seeded(x).integers(1, 3 if x.size < 300 else 300, x.shape)]


calls = shapes.filled_reductions
