"""NumPy's all."""

from vyre_conform import shapes
from vyre_conform.reference import Lanes
from vyre_conform.witnesses import seeded


def reference(x: Lanes, axis: int | None, keepdims: bool) -> object:
    return x.all(axis, keepdims=keepdims)


def valid(x: Lanes, axis: int | None, keepdims: bool) -> list[Lanes]:
    return [seeded(x).random(x.shape) * x.size**0.7 > 1]


calls = shapes.reductions
