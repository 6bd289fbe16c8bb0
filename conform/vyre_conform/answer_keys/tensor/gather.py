"""NumPy's indexing by arrays."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.reference import Lanes, Refused


def reference(x: Lanes, index: Lanes, axis: int) -> object:
    if (offset := shapes.first_outside(index, x.shape[axis])) is not None:
        return Refused(offset)
    places = np.indices(index.shape)
    places[axis] = index
    return x[tuple(places)]


def valid(x: Lanes, index: Lanes, axis: int) -> list[Lanes]:
    return [x, shapes.within(index, x.shape[axis])]


calls = shapes.indexed
