"""MPFR's pow, and NumPy's for integers. Where those take negative exponents, it follows PyTorch."""

from typing import Any

import numpy as np

from vyre_conform.mpfr import correctly_rounded
from vyre_conform.reference import Lanes, refusal


def reference(a: Lanes, b: Lanes, errors: str) -> object:
    if a.dtype.kind not in "iu":
        return correctly_rounded(pow, a, b)
    inverse = np.where(np.abs(a) == 1, a ** (b & 1), 0).astype(a.dtype)
    return refusal(b < 0, errors) or np.where(b < 0, inverse, a ** np.maximum(b, 0))


def valid(a: Lanes, b: Lanes, errors: str) -> list[Lanes] | None:
    return [a, np.where(b < 0, ~b, b)] if b.dtype.kind == "i" and errors == "raise" else None


def in_domain(domain: Any, a: Lanes, b: Lanes, errors: str) -> object:
    power = np.full(a.shape, domain.ONE, object)
    for bit in reversed(range(int(b.max(initial=0)).bit_length())):
        power = domain.mul(power, power)
        power = np.where(b >> bit & 1, domain.mul(power, a), power)
    return power
