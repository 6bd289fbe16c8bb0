"""One bit at a time."""

from vyre_conform.reference import Lanes


def reference(a: Lanes) -> object:
    return sum((a >> k & 1) << 31 - k for k in range(32))
