"""NumPy's divide, or for integers its floor_divide."""

from typing import Any

from vyre_conform.floats import canonical
from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return canonical(1 / a) if a.dtype.kind == "f" else 1 // a


def in_domain(domain: Any, a: Lanes) -> object:
    return domain.div(domain.ONE, a)
