"""The LZ4 frame format, and the legacy one that `lz4 -l` writes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

from vyre import ops
from vyre.backends import selection
from vyre.errors import DataError
from vyre.formats._frames import MAX_SIZE, Frame, Reader, batch
from vyre.runtime.values import Operand

_MAGIC, _LEGACY_MAGIC = 0x184D2204, 0x184C2102
_LEGACY_BLOCK = 8 << 20
_STORED = 1 << 31
_HISTORY = 0xFFFF
_INDEPENDENT, _BLOCK_CHECKSUMS, _HAS_SIZE, _HAS_CHECKSUM, _HAS_DICTIONARY = 0x20, 0x10, 8, 4, 1
_LINKED_RUN = 32 << 20


def lz4(data: Operand, max_size: int = MAX_SIZE) -> bytes:
    """The contents of an `.lz4` file, with every checksum verified.

    Nothing is allocated for them if they would take more than `max_size` bytes.
    """
    reader = Reader(data, "LZ4", max_size)
    frames = [_frame(reader, magic) for magic in reader.magics()]
    blocks, offsets = batch([block for frame in frames for block in frame.blocks])
    with _blaming(reader, [start for frame in frames for start in frame.block_starts]):
        sizes = reader.check_sizes(frames, ops.compression.lz4_size(blocks, offsets=offsets))
    parts: list[bytes] = []
    for linked, group in groupby(zip(frames, sizes, strict=True), lambda each: each[0].linked):
        members = list(group)
        if linked:
            parts += (part for frame, own in members for part in _linked(reader, frame, own))
            continue
        blocks, offsets = batch([block for frame, _ in members for block in frame.blocks])
        with _blaming(reader, [start for frame, _ in members for start in frame.block_starts]):
            own = np.concatenate([own for _, own in members])
            parts.append(ops.compression.lz4(blocks, own, offsets=offsets)[0])
    return reader.verify(frames, sizes, b"".join(parts), xxh32_intdigest)


@contextmanager
def _blaming(reader: Reader, block_starts: Sequence[int]) -> Iterator[None]:
    """Turns an error in a block into one at its place in the file."""
    try:
        yield
    except DataError as error:
        if error.record is None:
            raise
        raise reader.damaged(
            "has a damaged block", block_starts[error.record] + error.offset
        ) from error


def _linked(reader: Reader, frame: Frame, sizes: NDArray[np.int64]) -> Iterator[bytes]:
    """Runs of blocks that fit a binding. Each starts with a block of what the last one ended in."""
    room = min(selection.current().limits.binding_bytes // 5, _LINKED_RUN)
    history, ends, first = b"", np.cumsum(sizes), 0
    while first < len(sizes):
        last = max(
            int(np.searchsorted(ends, ends[first] - sizes[first] + room, "right")), first + 1
        )
        blocks, offsets = batch([_as_literals(history), *frame.blocks[first:last]])
        with _blaming(reader, [frame.start, *frame.block_starts[first:last]]):
            own = np.insert(sizes[first:last], 0, len(history))
            made, _ = ops.compression.lz4_linked(blocks, own, offsets=offsets)
        yield made[len(history) :]
        history, first = made[-_HISTORY:], last


def _as_literals(stored: bytes | memoryview) -> bytes:
    """The block that decompresses to these bytes."""
    if len(stored) < 15:
        return bytes([len(stored) << 4]) + stored
    full, rest = divmod(len(stored) - 15, 255)
    return b"\xf0" + b"\xff" * full + bytes([rest]) + stored


def _frame(reader: Reader, magic: int) -> Frame:
    start = reader.at - 4
    if magic == _LEGACY_MAGIC:
        return _legacy_frame(reader, Frame(start, _LEGACY_BLOCK))
    if magic != _MAGIC:
        problem = f"there is no LZ4 frame at offset {start}"
        raise DataError(problem, "pass an .lz4 file; ops.compression.lz4 takes raw blocks", start)
    flags, descriptor = reader.take(2)
    if flags & 0xC2 != 0x40 or descriptor & 0xCF != 0x40:
        raise reader.damaged("has a header of an unknown version", start + 4)
    frame = Frame(
        start, 1 << 8 + 2 * (descriptor >> 4), reader.number(8) if flags & _HAS_SIZE else None
    )
    reader.take(4 * bool(flags & _HAS_DICTIONARY))
    if xxh32_intdigest(reader.data[start + 4 : reader.at]) >> 8 & 0xFF != reader.number(1):
        raise reader.damaged("has a header that fails its checksum", start + 4)
    if flags & _HAS_DICTIONARY:
        problem = f"the LZ4 frame at offset {start} needs a dictionary"
        raise DataError(problem, "decompress it with the lz4 tool and that dictionary", start)
    reader.check_total(frame.size or 0)
    while header := reader.number(4):
        frame.block_starts.append(reader.at)
        if header & ~_STORED > frame.block_limit:
            raise reader.damaged("has a block that is too large", reader.at)
        block = reader.take(header & ~_STORED)
        if flags & _BLOCK_CHECKSUMS and xxh32_intdigest(block) != reader.number(4):
            raise reader.damaged("has a block that fails its checksum", frame.block_starts[-1])
        frame.blocks.append(_as_literals(block) if header & _STORED else block)
    frame.checksum = reader.number(4) if flags & _HAS_CHECKSUM else None
    frame.linked = len(frame.blocks) > 1 and not flags & _INDEPENDENT
    return frame


def _legacy_frame(reader: Reader, frame: Frame) -> Frame:
    """It has no end mark: a length that no block can have is the next frame's magic number."""
    while reader.at < len(reader.data):
        if (length := reader.number(4)) > 2 * _LEGACY_BLOCK:
            reader.at -= 4
            break
        frame.block_starts.append(reader.at)
        frame.blocks.append(reader.take(length))
    return frame
