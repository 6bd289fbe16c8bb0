"""NumPy's take."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes, Refused


def reference(x: Lanes, index: Lanes, axis: int) -> object:
    if (offset := shapes.first_outside(index, x.shape[axis])) is not None:
        return Refused(offset)
    return np.take(x, index.astype(np.int64), axis)


def valid(x: Lanes, index: Lanes, axis: int) -> list[Lanes]:
    return [x, shapes.within(index, x.shape[axis])]


def calls(size: int, rng: Generator) -> Calls:
    shape = shapes.shape_of(size, rng)
    axis = shapes.axis_of(shape, rng)
    yield [shape, (shape[axis] + shape[axis] // 3,)], {"axis": axis}
