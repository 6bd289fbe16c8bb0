"""NumPy's equal."""

from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return a == b
