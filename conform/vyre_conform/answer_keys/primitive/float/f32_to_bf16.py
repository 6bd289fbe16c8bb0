"""ml_dtypes' conversion."""

import ml_dtypes

from vyre_conform.floats import canonical
from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return canonical(a.astype(ml_dtypes.bfloat16))
