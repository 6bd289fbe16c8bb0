"""NumPy's multiply."""

from typing import Any

import numpy as np

from vyre_conform.floats import canonical
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return canonical(np.multiply(a, b))


def in_domain(domain: Any, a: Lanes, b: Lanes) -> object:
    return domain.mul(a, b)
