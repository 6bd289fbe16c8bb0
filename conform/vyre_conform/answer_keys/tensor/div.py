"""NumPy's divide, or for integers its floor_divide."""

from typing import Any

import numpy as np

from vyre_conform.floats import canonical, is_float
from vyre_conform.reference import Lanes, refusal


def reference(a: Lanes, b: Lanes, exact: bool, errors: str) -> object:
    return canonical(a / b) if is_float(a.dtype) else refusal(b == 0, errors) or a // b


def valid(a: Lanes, b: Lanes, exact: bool, errors: str) -> list[Lanes] | None:
    return [a, np.where(b == 0, 1, b)] if not is_float(b.dtype) and errors == "raise" else None


def in_domain(domain: Any, a: Lanes, b: Lanes, exact: bool, errors: str) -> object:
    return refusal(b == domain.ZERO, errors) or domain.div(a, b)
