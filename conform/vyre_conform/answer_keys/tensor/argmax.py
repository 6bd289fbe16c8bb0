"""NumPy's argmax."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Lanes


def reference(x: Lanes, axis: int | None, keepdims: bool) -> object:
    return np.argmax(x, axis, keepdims=keepdims)


def valid(x: Lanes, axis: int | None, keepdims: bool) -> list[Lanes]:
    return [seeded(x).integers(1, 300, x.shape)]


calls = shapes.filled_reductions
