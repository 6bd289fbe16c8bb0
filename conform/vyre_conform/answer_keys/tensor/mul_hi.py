"""Python's integers, which do not wrap."""

from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return a.astype(object) * b.astype(object) >> 8 * a.itemsize
