"""NumPy's reshape."""

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator, Shape
from vyre_conform.reference import Lanes


def reference(x: Lanes, shape: Shape) -> object:
    return x.reshape(shape)


def calls(size: int, rng: Generator) -> Calls:
    shape = shapes.shape_of(size, rng)
    yield [shape], {"shape": (-1, *shape[:0:-1]) if size else shape[::-1]}
