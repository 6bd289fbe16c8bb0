"""NumPy's ceil."""

import numpy as np

from vyre_conform.floats import canonical
from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return canonical(np.ceil(a))
