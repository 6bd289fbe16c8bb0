"""NumPy's transpose."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator, Shape
from vyre_conform.reference import Lanes


def reference(x: Lanes, axes: Shape | None) -> object:
    return np.transpose(x, axes)


def calls(size: int, rng: Generator) -> Calls:
    side = round(size**0.5)
    yield [(side + 1, side)], {}
    yield [shapes.shape_of(size, rng, 3)], {"axes": (1, -1, 0)}
    yield [(2, side // 2, 3, side // 2 + 1)], {}
    if size == 1:
        yield [shapes.MANY_AXES], {}
        yield from (([shape], {}) for shape in ((17, 6, 25), (16, 3, 16)))
