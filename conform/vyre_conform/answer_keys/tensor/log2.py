"""MPFR's log2, and Python's bit_length."""

import gmpy2

from vyre_conform.mpfr import correctly_rounded
from vyre_conform.reference import Lanes


def reference(a: Lanes, exact: bool) -> object:
    if a.dtype.kind in "iu":
        return [max(x, 1).bit_length() - 1 for x in a.tolist()]
    return correctly_rounded(gmpy2.log2, a)
