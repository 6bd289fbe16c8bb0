"""NumPy's nextafter, which for halves gives the first of two equal zeros."""

import numpy as np

from vyre_conform.floats import canonical
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return canonical(np.where(a == b, b, np.nextafter(a, b)))
