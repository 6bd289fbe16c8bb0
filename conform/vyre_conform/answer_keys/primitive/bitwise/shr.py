"""A quotient by a power of two."""

from vyre_conform.reference import Lanes


def reference(x: Lanes, count: Lanes) -> object:
    return x // 2 ** (count % 32)
