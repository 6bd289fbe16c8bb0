"""FNV-1a on Python's integers."""

from vyre_conform.reference import Lanes


def reference(data: Lanes) -> object:
    value = 14695981039346656037
    for byte in data.tobytes():
        value = (value ^ byte) * (2**40 + 435) % 2**64
    return value
