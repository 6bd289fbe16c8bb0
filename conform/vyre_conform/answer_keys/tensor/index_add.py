"""NumPy's add.at; floats are added as doubles."""

from typing import Any

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes, Refused


def _added(add: Any, x: Lanes, index: Lanes, values: Lanes, axis: int) -> object:
    if (offset := shapes.first_outside(index, x.shape[axis])) is not None:
        return Refused(offset)
    result = x.astype(np.float64 if x.dtype.kind == "f" else x.dtype)
    add.at(np.moveaxis(result, axis, 0), index.astype(np.int64), np.moveaxis(values, axis, 0))
    return result


def reference(x: Lanes, index: Lanes, values: Lanes, axis: int) -> object:
    return _added(np.add, x, index, values, axis)


def scale(x: Lanes, index: Lanes, values: Lanes, axis: int) -> object:
    return reference(abs(x), index, abs(values), axis)


def in_domain(domain: Any, x: Lanes, index: Lanes, values: Lanes, axis: int) -> object:
    return _added(domain.add, x, index, values, axis)


def valid(x: Lanes, index: Lanes, values: Lanes, axis: int) -> list[Lanes]:
    return [shapes.moderate(x), shapes.within(index, x.shape[axis]), shapes.moderate(values)]


def calls(size: int, rng: Generator) -> Calls:
    shape = shapes.shape_of(size, rng, 1 + size % 3)
    axis = shapes.axis_of(shape, rng)
    count = shape[axis] + shape[axis] // 3
    yield [shape, (count,), shapes.with_extent(shape, axis, count)], {"axis": axis}
