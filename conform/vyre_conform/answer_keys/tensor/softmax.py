"""The formula, with MPFR's exp and exact sums."""

import numpy as np

from vyre_conform import formulas
from vyre_conform.cases import shapes
from vyre_conform.reference import Lanes


def reference(x: Lanes, axis: int) -> Lanes:
    _, powers = formulas.powers(x, axis)
    return formulas.narrowed(powers * (1 / formulas.line_sums(powers, axis)), x)


def scale(x: Lanes, axis: int) -> object:
    """What the error of the approximate goldens is measured against."""
    return np.fmax(reference(x, axis) * (1 - formulas.powers(x, axis)[0]), 2.0**-100)


def valid(x: Lanes, axis: int) -> list[Lanes]:
    return [shapes.peaked(x)]


calls = shapes.lines
