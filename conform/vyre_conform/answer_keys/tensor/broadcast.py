"""NumPy's broadcast_to."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator, Shape
from vyre_conform.reference import Lanes


def reference(x: Lanes, shape: Shape) -> object:
    return np.broadcast_to(x, shape)


def calls(size: int, rng: Generator) -> Calls:
    shape = shapes.shape_of(size, rng, 3)
    yield [shapes.with_extent(shape, shapes.axis_of(shape, rng), 1)], {"shape": (2, *shape)}
