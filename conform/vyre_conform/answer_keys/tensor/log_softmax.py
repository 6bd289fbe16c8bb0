"""The formula, with MPFR's exp and log, and exact sums."""

import gmpy2

from vyre_conform import formulas
from vyre_conform.cases import shapes
from vyre_conform.mpfr import correctly_rounded
from vyre_conform.reference import Lanes


def reference(x: Lanes, axis: int) -> Lanes:
    gaps, powers = formulas.powers(x, axis)
    log = correctly_rounded(gmpy2.log, formulas.line_sums(powers, axis))
    return formulas.narrowed(gaps - log, x)


def valid(x: Lanes, axis: int) -> list[Lanes]:
    return [shapes.peaked(x)]


calls = shapes.lines
