"""Compressed streams that no encoder writes, and seeded damage to those that one does."""

import zlib

import numpy as np

from tests.support.texts import mixed

WINDOW_BITS = {"raw": -15, "zlib": 15, "gzip": 31}
LENGTH_ORDER = (16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15)


def deflated(contents, framing="raw", level=6, strategy=0, memory=8):
    encoder = zlib.compressobj(level, zlib.DEFLATED, WINDOW_BITS[framing], memory, strategy)
    return encoder.compress(contents) + encoder.flush()


def field(value, bits):
    """A number as Deflate orders its bits."""
    return f"{value:0{bits}b}"[::-1]


def packed(bits):
    return int(bits[::-1], 2).to_bytes((len(bits) + 7) // 8, "little")


def dynamic_header(literals, distances):
    """The bits that start a last block, whose symbols have words of the lengths in these dicts."""
    counts = max(*literals, 256) + 1, max(distances, default=0) + 1
    head = "101" + field(counts[0] - 257, 5) + field(counts[1] - 1, 5) + field(15, 4)
    head += "".join(field(4 * (length < 16), 3) for length in LENGTH_ORDER)
    codes = zip((literals, distances), counts, strict=True)
    return head + "".join(f"{code.get(k, 0):04b}" for code, count in codes for k in range(count))


def member(contents, extra=None, name=None, comment=None, checked=False):
    """A member of a gzip file with these fields in its header."""
    flags = 2 * checked + sum(4 << k for k, x in enumerate((extra, name, comment)) if x is not None)
    header = b"\x1f\x8b\x08" + bytes([flags + 1]) + b"time\x02\x03"
    header += b"" if extra is None else len(extra).to_bytes(2, "little") + extra
    header += b"".join(text + b"\0" for text in (name, comment) if text is not None)
    header += zlib.crc32(header).to_bytes(4, "little")[: 2 * checked]
    return header + deflated(contents, "gzip")[10:]


def bgzf_member(contents):
    whole = deflated(contents, "gzip")
    extra = b"\x06\0BC\x02\0" + (len(whole) + 7).to_bytes(2, "little")
    return whole[:3] + b"\x04" + whole[4:10] + extra + whole[10:]


def samples():
    """Short contents of several kinds."""
    text = mixed(8000)
    return [b"", b"a", bytes(700), text[:90], text[:600], text[3000:4200], text[5900:6300]]


def corruptions(streams, count):
    """Yields the number of a stream, and a copy of it with some damage."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        data = bytearray(streams[number := int(rng.integers(len(streams)))])
        for kind in rng.integers(8, size=rng.choice([1, 1, 1, 2, 5])):
            # Headers hold the most structure, so they get more than their share.
            at = int(len(data) * rng.random() ** rng.choice([1, 3]))
            if kind < 4 and data:
                data[at] ^= 1 << int(rng.integers(8))
            else:
                data[at : at + (1, 0, 2, len(data))[kind % 4]] = rng.bytes(int(rng.integers(3)))
        yield number, bytes(data)
