"""By rank in totalOrder."""

import numpy as np

from vyre_conform.floats import ranks
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return np.sign(ranks(a) - ranks(b))
