"""From the exponent of the value as a double."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return 32 - np.frexp(a.astype(np.float64))[1]
