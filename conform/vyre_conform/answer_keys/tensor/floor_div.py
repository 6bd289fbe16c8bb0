"""NumPy's floor_divide."""

import numpy as np

from vyre_conform.floats import canonical
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return canonical(np.floor_divide(a, b))
