"""NumPy's log2 in doubles, and Python's bit_length."""

import numpy as np

from vyre_conform.reference import Lanes


def reference(a: Lanes, exact: bool) -> object:
    return (
        np.log2(a.astype(np.float64))
        if a.dtype.kind == "f"
        else [max(x, 1).bit_length() - 1 for x in a.tolist()]
    )
