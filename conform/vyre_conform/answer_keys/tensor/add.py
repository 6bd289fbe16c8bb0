"""NumPy's add."""

from typing import Any

import numpy as np

from vyre_conform.floats import canonical
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return canonical(np.add(a, b))


def in_domain(domain: Any, a: Lanes, b: Lanes) -> object:
    return domain.add(a, b)
