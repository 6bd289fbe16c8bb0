"""FNV-1a on Python's integers."""

from vyre_conform.reference import Lanes


def reference(data: Lanes) -> object:
    value = 2166136261
    for byte in data.tobytes():
        value = (value ^ byte) * (2**24 + 403) % 2**32
    return value
