"""NumPy's reshape."""

import math

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes


def reference(x: Lanes, start: int, end: int) -> object:
    return x.reshape(
        *x.shape[:start], math.prod(x.shape[start : end + 1 or None]), *x.shape[end:][1:]
    )


def calls(size: int, rng: Generator) -> Calls:
    yield [shapes.shape_of(size, rng)], {}
    yield [shapes.shape_of(size, rng, 4)], {"start": 1, "end": -2}
