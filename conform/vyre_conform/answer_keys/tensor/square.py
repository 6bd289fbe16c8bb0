"""NumPy's square."""

from typing import Any

import numpy as np

from vyre_conform.floats import canonical
from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return canonical(np.square(a))


def in_domain(domain: Any, a: Lanes) -> object:
    return domain.mul(a, a)
