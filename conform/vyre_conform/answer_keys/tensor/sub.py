"""NumPy's subtract."""

from typing import Any

import numpy as np

from vyre_conform.floats import canonical
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return canonical(np.subtract(a, b))


def in_domain(domain: Any, a: Lanes, b: Lanes) -> object:
    return domain.sub(a, b)
