"""NumPy's cast."""

from typing import Any

import numpy as np

from vyre_conform.reference import Lanes


def reference(x: Lanes) -> object:
    return x.astype(np.uint32)


def in_domain(domain: Any, x: Lanes) -> object:
    return domain.element(x)
