"""MPFR's cos."""

import gmpy2

from vyre_conform.mpfr import correctly_rounded
from vyre_conform.reference import Lanes


def reference(a: Lanes) -> Lanes:
    return correctly_rounded(gmpy2.cos, a)
