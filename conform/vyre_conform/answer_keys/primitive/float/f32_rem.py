"""NumPy's fmod."""

import numpy as np

from vyre_conform.floats import canonical
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return canonical(np.fmod(a, b))
