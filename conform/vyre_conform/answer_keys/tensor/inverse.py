"""NumPy's divide, or for integers its floor_divide."""

from typing import Any

import numpy as np

from vyre_conform.floats import canonical, is_float
from vyre_conform.reference import Lanes, refusal


def reference(a: Lanes, exact: bool, errors: str) -> object:
    return canonical(1 / a) if is_float(a.dtype) else refusal(a == 0, errors) or 1 // a


def valid(a: Lanes, exact: bool, errors: str) -> list[Lanes] | None:
    return [np.where(a == 0, 1, a)] if not is_float(a.dtype) and errors == "raise" else None


def in_domain(domain: Any, a: Lanes, exact: bool, errors: str) -> object:
    return refusal(a == domain.ZERO, errors) or domain.div(domain.ONE, a)
