"""A plain decoder of RFC 8878."""

from vyre_conform.cases import zstd_frames
from vyre_conform.reference import Lanes


def reference(block: Lanes, size: Lanes, compressed: bool) -> object:
    return zstd_frames.decompress(block.tobytes(), int(size[0]), compressed)


def valid(block: Lanes, size: Lanes, compressed: bool) -> object:
    if compressed and len(block) % 8 != 4:
        return zstd_frames.random_record(block)
    repeated, last = len(block) % 3 == 1, len(block) % 2
    header = (len(block) << 3 | repeated << 1 | last).to_bytes(3, "little")
    return header + block[: 1 if repeated else None].tobytes(), len(block)
