"""NumPy's divide, or for integers its floor_divide."""

from typing import Any

from vyre_conform.floats import canonical
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return canonical(a / b) if a.dtype.kind == "f" else a // b


def in_domain(domain: Any, a: Lanes, b: Lanes) -> object:
    return domain.div(a, b)
