"""NumPy's squeeze."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator, Shape
from vyre_conform.reference import Lanes


def reference(x: Lanes, axis: Shape | None) -> object:
    return np.squeeze(x, axis)


def calls(size: int, rng: Generator) -> Calls:
    yield [(1, *shapes.shape_of(size, rng), 1)], {"axis": (-1,) if size % 2 else None}
