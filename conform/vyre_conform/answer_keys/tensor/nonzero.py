"""NumPy's nonzero."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Lanes


def reference(x: Lanes) -> object:
    return np.array(np.nonzero(x))


def valid(x: Lanes) -> list[Lanes]:
    return [np.where(seeded(x).random(x.shape) < 0.6, np.zeros_like(x), x)]


def calls(size: int, rng: Generator) -> Calls:
    yield [shapes.shape_of(size, rng)], {}
    if size == 1:
        yield [shapes.MANY_AXES], {}
