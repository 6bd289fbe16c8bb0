"""The formula, with exact sums."""

from vyre_conform import formulas
from vyre_conform.cases import shapes
from vyre_conform.reference import Lanes


def reference(x: Lanes, axis: int | None, keepdims: bool, correction: float) -> Lanes:
    return formulas.narrowed(formulas.variance(x, axis, keepdims, correction), x)


def valid(x: Lanes, axis: int | None, keepdims: bool, correction: float) -> list[Lanes]:
    return [shapes.moderate(x)]


calls = shapes.corrected_reductions
