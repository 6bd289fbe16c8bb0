"""In doubles, where adding a half loses nothing that matters."""

import numpy as np

from vyre_conform.floats import canonical
from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return canonical(
        np.copysign(np.floor(np.abs(a.astype(np.float64)) + 0.5), a).astype(np.float32)
    )
