"""The formula, with exact sums."""

from vyre_conform import formulas
from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes


def reference(x: Lanes, weight: Lanes, eps: float, axis: int) -> Lanes:
    wide = formulas.widened(x)
    scaled = wide * formulas.inverse_root(wide, eps, axis)
    return formulas.narrowed(scaled * formulas.along(weight, x, axis), x)


def valid(x: Lanes, weight: Lanes, eps: float, axis: int) -> list[Lanes]:
    return [shapes.moderate(x), shapes.moderate(weight)]


def calls(size: int, rng: Generator) -> Calls:
    for (shape,), given in shapes.lines(size, rng):
        each = (shape[given.get("axis", -1)],)
        yield [shape, each if size % 3 else ()], given | {"eps": 0.5 ** (size % 20)}
