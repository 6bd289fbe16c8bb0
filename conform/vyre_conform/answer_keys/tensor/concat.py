"""NumPy's concatenate."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes, axis: int) -> object:
    return np.concatenate([a, b], axis)


def calls(size: int, rng: Generator) -> Calls:
    shape = shapes.shape_of(size, rng)
    axis = shapes.axis_of(shape, rng)
    yield [shape, shapes.with_extent(shape, axis, shape[axis] // 2 + 1)], {"axis": axis}
