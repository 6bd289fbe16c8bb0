"""NumPy's negative."""

from typing import Any

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return np.negative(a)


def in_domain(domain: Any, a: Lanes) -> object:
    return domain.neg(a)
