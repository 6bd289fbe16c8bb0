"""One bit at a time."""

from vyre_conform.reference import Lanes


def reference(x: Lanes, packed: Lanes) -> object:
    offset, count = packed % 32, packed // 32 % 32
    return sum(
        (x >> k & 1) * ((offset <= k) & (k - offset < count)) << k - offset for k in range(32)
    )
