"""The formula, with MPFR's exp and log1p."""

import gmpy2
import numpy as np

from vyre_conform import formulas
from vyre_conform.mpfr import correctly_rounded
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> Lanes:
    x, y = formulas.widened(a), formulas.widened(b)
    share = correctly_rounded(gmpy2.exp, np.where(x == y, 0, -np.abs(x - y)))
    return formulas.narrowed(np.maximum(x, y) + correctly_rounded(gmpy2.log1p, share), a)
