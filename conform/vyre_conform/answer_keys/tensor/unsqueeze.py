"""NumPy's expand_dims."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes


def reference(x: Lanes, axis: int) -> object:
    return np.expand_dims(x, axis)


def calls(size: int, rng: Generator) -> Calls:
    shape = shapes.shape_of(size, rng)
    yield [shape], {"axis": shapes.axis_of((*shape, 1), rng)}
