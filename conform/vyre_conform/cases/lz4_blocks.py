"""LZ4's block format in plain Python, for the references of the ops that read it.

liblz4 says only that a block is bad, not where, and differs on how a block may end.
"""

from vyre.ir.types import Lanes
from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Refused


def decompress(block: bytes, history: bytes = b"") -> bytes | Refused:
    """Returns a block's decompressed bytes. Its matches may refer to `history`."""
    made, at = bytearray(history), 0

    def length(nibble: int) -> int:
        nonlocal at
        total, extra = nibble, 255 if nibble == 15 else 0
        while extra == 255:
            extra, at = block[at], at + 1
            total += extra
        return total

    try:
        while True:
            token, at = block[at], at + 1
            literals = length(token >> 4)
            made += block[at : at + literals]
            if (at := at + literals) == len(block):
                return bytes(made[len(history) :])
            offset = block[at] + 256 * block[at + 1]
            if not 0 < offset <= len(made):
                return Refused(at)
            at += 2
            copied = length(token & 15) + 4
            # A match that reaches into its own output repeats.
            start = len(made) - offset
            made += (made[start : start + copied] * (copied // offset + 1))[:copied]
    except IndexError:
        return Refused(len(block))


def random_block(noise: Lanes) -> tuple[bytes, int]:
    """Returns a block with literals from `noise` and matches of every kind, and its expanded
    size.
    """
    rng, block, size = seeded(noise), bytearray(), 0
    left = memoryview(noise[: len(noise) // 2].tobytes())
    while True:
        literals, copied = rng.choice([0, 0, 1, 2, 3, 5, 14, 15, 16, 270], 2).tolist()
        # The first match needs a byte to copy.
        literals = min(literals if size else max(literals, 1), len(left))
        token = min(literals, 15) << 4 | min(copied, 15)
        block += bytes([token]) + _extension(literals) + left[:literals]
        size, left = size + literals, left[literals:]
        if not left:
            return bytes(block), size
        offset = int(min(size, 0xFFFF) ** rng.random())
        block += offset.to_bytes(2, "little") + _extension(copied)
        size += copied + 4


def _extension(length: int) -> bytes:
    return b"\xff" * ((length - 15) // 255) + bytes([(length - 15) % 255]) if length >= 15 else b""
