"""NumPy's integers, and for floats exact rational arithmetic."""

from typing import Any

from vyre_conform.floats import exact_fma, is_float
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes, c: Lanes) -> object:
    return exact_fma(a, b, c) if is_float(a.dtype) else a * b + c


def in_domain(domain: Any, a: Lanes, b: Lanes, c: Lanes) -> object:
    return domain.add(domain.mul(a, b), c)
