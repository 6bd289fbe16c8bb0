"""One bit at a time."""

from vyre_conform.reference import Lanes


def reference(x: Lanes, offset: Lanes, count: Lanes) -> object:
    return sum(
        (x >> k & 1) * ((offset <= k) & (k - offset < count)) << k - offset for k in range(32)
    )
