"""NumPy's reductions."""

import numpy as np
from numpy.typing import DTypeLike

from vyre_conform.reference import Lanes


def reference(x: Lanes, op: str, dtype: DTypeLike) -> object:
    if op == "count":
        return np.count_nonzero(x)
    x = x.astype(dtype)
    if op in ("min", "max"):
        limits = np.iinfo(x.dtype)
        return x.min(initial=limits.max) if op == "min" else x.max(initial=limits.min)
    return getattr(np, "add" if op == "sum" else f"bitwise_{op}").reduce(x, dtype=x.dtype)
