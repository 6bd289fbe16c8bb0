"""NumPy's negative."""

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return -a
