"""zlib's own decoder. Fed a byte at a time, it also shows where a fault is."""

import zlib

import numpy as np

from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Lanes, Refused

WINDOW_BITS = {"raw": -15, "zlib": 15, "gzip": 31}
TRAILER_FAULTS = ("incorrect data check", "incorrect length check")


def reference(block: Lanes, size: Lanes, framing: str) -> object:
    data, decoder = block.tobytes(), zlib.decompressobj(WINDOW_BITS[framing])
    try:
        made = decoder.decompress(data)
    except zlib.error as error:
        return Refused(len(data) if str(error).endswith(TRAILER_FAULTS) else fault(data, framing))
    is_whole = decoder.eof and not decoder.unused_data and len(made) == size[0]
    return made if is_whole else Refused(len(data))


def fault(data: bytes, framing: str) -> int:
    decoder = zlib.decompressobj(WINDOW_BITS[framing])
    for at in range(len(data)):
        try:
            decoder.decompress(data[at : at + 1])
        except zlib.error:
            return at
    raise AssertionError("zlib refuses the stream only when it gets all of it at once")


def valid(block: Lanes, size: Lanes, framing: str) -> object:
    """Compresses pieces of the noise, some of them repeated, in blocks of every type."""
    rng, noise = seeded(block), block[: len(block) // 2] >> np.uint8(len(block) % 8)
    level, memory, strategy = rng.integers([0, 1, 0], [10, 10, 5]).tolist()
    encoder = zlib.compressobj(level, zlib.DEFLATED, WINDOW_BITS[framing], memory, strategy)
    plain = bytearray()
    for piece in np.array_split(noise, len(noise) // 16 + 1):
        plain += piece.tobytes()
        start = len(plain) - int(len(plain) ** rng.random())
        plain += plain[start : start + int(rng.choice([0, 3, 4, 11, 40]))] * int(rng.integers(3))
    cut = int(rng.integers(len(plain) + 1))
    stream = encoder.compress(plain[:cut]) + encoder.flush(int(rng.choice([0, 0, 1, 2])))
    return stream + encoder.compress(plain[cut:]) + encoder.flush(), len(plain)
