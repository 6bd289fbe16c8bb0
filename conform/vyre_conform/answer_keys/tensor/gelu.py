"""The definition, with MPFR's erf and erfc."""

import gmpy2

from vyre_conform.mpfr import WORKING_BITS, correctly_rounded
from vyre_conform.reference import Lanes


def reference(a: Lanes) -> Lanes:
    return correctly_rounded(_gelu, a)


def _gelu(x: gmpy2.mpfr) -> gmpy2.mpfr:
    """Near 0, only a fused multiply-add keeps the part that decides a tie."""
    with gmpy2.context(precision=WORKING_BITS):
        if not abs(x) < 99 or not x:
            return -gmpy2.zero() if x < 0 else x
        half, scaled = x / 2, x / gmpy2.sqrt(2)
        terms = (gmpy2.erfc(-scaled), -gmpy2.zero()) if x < -1 else (gmpy2.erf(scaled), half)
    return gmpy2.fma(half, *terms)
