"""NumPy's astype."""

from numpy.typing import DTypeLike

from vyre_conform.reference import Lanes


def reference(x: Lanes, dtype: DTypeLike) -> object:
    return x.astype(dtype)
