"""NumPy's take."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes, Refused


def reference(x: Lanes, index: Lanes, axis: int, from_end: bool = False) -> object:
    if from_end:
        index = np.where(index < 0, index.astype(np.int64) + x.shape[axis], index)
    if (offset := shapes.first_outside(index, x.shape[axis])) is not None:
        return Refused(offset)
    return np.take(x, index.astype(np.int64), axis)


def valid(x: Lanes, index: Lanes, axis: int, from_end: bool = False) -> list[Lanes]:
    places = shapes.within(index, x.shape[axis])
    goes_back = from_end and index.dtype.kind == "i"
    return [x, places - (index % 2) * x.shape[axis] if goes_back else places]


def calls(size: int, rng: Generator) -> Calls:
    shape = shapes.shape_of(size, rng)
    axis = shapes.axis_of(shape, rng)
    yield [shape, (shape[axis] + shape[axis] // 3,)], {"axis": axis, "from_end": size % 2 == 1}
