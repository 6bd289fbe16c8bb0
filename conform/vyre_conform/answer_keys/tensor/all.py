"""NumPy's all."""

from vyre_conform.cases import shapes
from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Lanes


def reference(x: Lanes, axis: int | None, keepdims: bool) -> object:
    return x.all(axis, keepdims=keepdims)


def valid(x: Lanes, axis: int | None, keepdims: bool) -> list[Lanes]:
    return [seeded(x).random(x.shape) * x.size**0.7 > 1]


calls = shapes.reductions
