"""The table-driven CRC of RFC 3720."""

from vyre_conform.reference import Lanes


def _entry(byte: int) -> int:
    for _ in range(8):
        byte = byte >> 1 ^ 0x82F63B78 * (byte & 1)
    return byte


TABLE = [_entry(byte) for byte in range(256)]


def reference(data: Lanes) -> object:
    register = 0xFFFFFFFF
    for byte in data.tobytes():
        register = TABLE[(register ^ byte) & 0xFF] ^ register >> 8
    return register ^ 0xFFFFFFFF
