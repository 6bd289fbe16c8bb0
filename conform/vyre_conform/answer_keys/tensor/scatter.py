"""Assignment in order."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes, Refused


def reference(x: Lanes, index: Lanes, values: Lanes, axis: int) -> object:
    if (offset := shapes.first_outside(index, x.shape[axis])) is not None:
        return Refused(offset)
    result = x.copy()
    for place in np.ndindex(index.shape):
        result[shapes.with_extent(place, axis, index.item(place))] = values[place[: values.ndim]]
    return result


def valid(x: Lanes, index: Lanes, values: Lanes, axis: int) -> list[Lanes]:
    return [x, shapes.within(index, x.shape[axis]), values]


def calls(size: int, rng: Generator) -> Calls:
    for (x, index), given in shapes.indexed(size, rng):
        yield [x, index, tuple(each + 1 for each in index) if size % 3 else ()], given
