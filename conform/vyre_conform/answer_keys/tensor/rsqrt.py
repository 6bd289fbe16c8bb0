"""MPFR's rec_sqrt, but with IEEE 754's minus infinity for -0."""

import gmpy2

from vyre_conform.mpfr import correctly_rounded
from vyre_conform.reference import Lanes


def reference(a: Lanes) -> Lanes:
    return correctly_rounded(lambda x: gmpy2.rec_sqrt(x) if x else 1 / x, a)
