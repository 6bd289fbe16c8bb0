"""NumPy's add.at; for floats, exact rational arithmetic."""

from typing import Any

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.floats import canonical, exact_mean, is_float
from vyre_conform.reference import Lanes, Refused


def _added(add_at: Any, x: Lanes, index: Lanes, values: Lanes, axis: int) -> object:
    if (offset := shapes.first_outside(index, x.shape[axis])) is not None:
        return Refused(offset)
    result = x.copy()
    add_at(np.moveaxis(result, axis, 0), index.astype(np.int64), np.moveaxis(values, axis, 0))
    return result


def _add_exactly(parts: Lanes, index: Lanes, values: Lanes) -> None:
    for place in np.unique(index):
        terms = np.concatenate([parts[[place]], values[index == place]])
        sums = shapes.by_line(lambda line: exact_mean(line, 1), terms, 0, keepdims=True)
        parts[[place]] = canonical(sums)


def reference(x: Lanes, index: Lanes, values: Lanes, axis: int) -> object:
    return _added(_add_exactly if is_float(x.dtype) else np.add.at, x, index, values, axis)


def in_domain(domain: Any, x: Lanes, index: Lanes, values: Lanes, axis: int) -> object:
    return _added(domain.add.at, x, index, values, axis)


def valid(x: Lanes, index: Lanes, values: Lanes, axis: int) -> list[Lanes]:
    return [shapes.moderate(x), shapes.within(index, x.shape[axis]), shapes.moderate(values)]


def calls(size: int, rng: Generator) -> Calls:
    shape = shapes.shape_of(size, rng, 1 + size % 3)
    axis = shapes.axis_of(shape, rng)
    count = shape[axis] + shape[axis] // 3
    yield [shape, (count,), shapes.with_extent(shape, axis, count)], {"axis": axis}
