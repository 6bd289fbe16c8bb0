"""The sum of the lengths that a plain decoder of RFC 8878 finds."""

from vyre_conform.cases import zstd_frames
from vyre_conform.reference import Lanes


def reference(block: Lanes) -> object:
    return zstd_frames.measure(block.tobytes())


def valid(block: Lanes) -> object:
    return zstd_frames.random_record(block)[:1]
