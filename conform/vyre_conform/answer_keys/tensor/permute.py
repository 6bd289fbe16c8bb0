"""NumPy's transpose."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator, Shape
from vyre_conform.reference import Lanes


def reference(x: Lanes, axes: Shape) -> object:
    return np.transpose(x, axes)


def calls(size: int, rng: Generator) -> Calls:
    side = round((size / 3) ** 0.5)
    yield [(3, side, side + 1)], {"axes": (0, 2, 1)}
    yield [shapes.shape_of(size, rng, 4)], {"axes": tuple(rng.permutation(4).tolist())}
    if size == 1:
        yield [shapes.MANY_AXES], {"axes": (1, 3, 5, 7, 0, 2, 4, 6)}
        yield [(2, 3, 2, 9, 10)], {"axes": (2, 1, 0, 4, 3)}
        yield from (([shape], {"axes": (0, 2, 1)}) for shape in ((2, 17, 16), (3, 16, 25)))
