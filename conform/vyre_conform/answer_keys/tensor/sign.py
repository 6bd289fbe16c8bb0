"""NumPy's sign, with +0 for both zeros."""

import numpy as np

from vyre_conform.floats import canonical
from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return canonical(np.where(a == 0, 0, np.sign(a)).astype(a.dtype))
