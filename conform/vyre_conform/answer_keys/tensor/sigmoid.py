"""The definition, in MPFR."""

import gmpy2

from vyre_conform.mpfr import WORKING_BITS, correctly_rounded
from vyre_conform.reference import Lanes


def reference(a: Lanes) -> Lanes:
    return correctly_rounded(_sigmoid, a)


def _sigmoid(x: gmpy2.mpfr) -> gmpy2.mpfr:
    with gmpy2.context(precision=WORKING_BITS):
        divisor = 1 + gmpy2.exp(-x)
    return 1 / divisor
