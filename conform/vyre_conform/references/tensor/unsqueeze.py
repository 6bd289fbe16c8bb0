"""NumPy's expand_dims."""

import numpy as np

from vyre_conform import shapes
from vyre_conform.reference import Lanes
from vyre_conform.shapes import Calls, Generator


def reference(x: Lanes, axis: int) -> object:
    return np.expand_dims(x, axis)


def calls(size: int, rng: Generator) -> Calls:
    shape = shapes.shape_of(size, rng)
    yield [shape], {"axis": shapes.axis_of((*shape, 1), rng)}
