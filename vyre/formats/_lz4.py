"""The LZ4 frame format, and the legacy one that `lz4 -l` writes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

from vyre import ops
from vyre.backends import selection
from vyre.calls.host_values import Operand
from vyre.errors import DataError, UnsupportedData
from vyre.formats._frames import MAX_SIZE, Frame, Reader, fastest

_MAGIC, _LEGACY_MAGIC = 0x184D2204, 0x184C2102
_LEGACY_BLOCK = 8 << 20
_STORED = 1 << 31
_HISTORY = 0xFFFF
_INDEPENDENT, _BLOCK_CHECKSUMS, _HAS_SIZE, _HAS_CHECKSUM, _HAS_DICTIONARY = 0x20, 0x10, 8, 4, 1
_LINKED_RUN = 32 << 20
_BYTES_PER_BLOCK = 16
"""Room for the op's own state for each block."""


def lz4(data: Operand, max_size: int = MAX_SIZE) -> bytes:
    """Returns the decompressed contents of the `.lz4` file in `data`, with all checksums verified.

    An empty file has empty contents. Raises `OverMaxSize`, before allocating the contents, if they
    would take more than `max_size` bytes. Raises `DataError` for a damaged file, and for one that
    uses a dictionary.
    """
    reader = Reader(data, "LZ4", max_size)
    frames = [_frame(reader, magic) for magic in reader.magics()] if reader.data else []
    stored = np.diff(reader.batch()[1])
    streams: list[int] = []
    for frame in frames:
        own = stored[frame.first : frame.last].tolist()
        streams += [sum(own)] if frame.linked else own
    with fastest(streams):
        return _contents(reader, frames)


def _contents(reader: Reader, frames: Sequence[Frame]) -> bytes:
    blocks, offsets = reader.batch()
    with _locating_errors(reader, frames, 0):
        sizes = ops.compression.lz4_size(blocks, offsets=offsets)
    reader.check_sizes(frames, sizes)
    parts: list[bytes] = []
    for linked, group in groupby(
        (frame for frame in frames if frame.last), lambda frame: frame.linked
    ):
        members = list(group)
        if linked:
            parts += (part for frame in members for part in _linked(reader, frame, sizes))
            continue
        first, last = members[0].first, members[-1].last
        blocks, offsets = reader.batch(first, last)
        with _locating_errors(reader, members, first):
            parts.append(ops.compression.lz4(blocks, sizes[first:last], offsets=offsets)[0])
    return reader.verify(frames, sizes, b"".join(parts), xxh32_intdigest)


@contextmanager
def _locating_errors(reader: Reader, frames: Sequence[Frame], first: int) -> Iterator[None]:
    """Converts an error in the batch that starts at block `first` to one at its offset in the
    file.
    """
    try:
        yield
    except DataError as error:
        block = first + (error.record or 0)
        frame = next(frame for frame in frames if block < frame.last)
        # A match that reaches back before the contents refers to the dictionary.
        if frame.names_dictionary and "before the start" in error.problem:
            problem = f"the LZ4 frame at offset {frame.start} needs a dictionary"
            fix = "decompress it with the lz4 tool and that dictionary"
            raise UnsupportedData(problem, fix, frame.start) from error
        at = reader.block_starts[block] + error.offset
        raise reader.damaged("has a damaged block", at) from error


def _linked(reader: Reader, frame: Frame, sizes: NDArray[np.int64]) -> Iterator[bytes]:
    """Decompresses linked blocks in runs that fit a binding.

    Each run is preceded by a block of literals that holds the end of the previous run.
    """
    room = min(selection.current().limits.binding_bytes // 4, _LINKED_RUN)
    costs = np.cumsum(np.append(0, sizes[frame.first : frame.last] + _BYTES_PER_BLOCK))
    history, done = b"", 0
    while done < len(costs) - 1:
        reach = max(int(np.searchsorted(costs, costs[done] + room, "right")) - 1, done + 1)
        first, last, lead = frame.first + done, frame.first + reach, _as_literals(history)
        blocks, offsets = reader.batch(first, last)
        with _locating_errors(reader, [frame], first - 1):
            own, offsets = (
                np.append(len(history), sizes[first:last]),
                np.append(0, offsets + len(lead)),
            )
            made, _ = ops.compression.lz4_linked(lead + blocks.data, own, offsets=offsets)
        yield made[len(history) :]
        history, done = made[-_HISTORY:], reach


def _as_literals(stored: bytes | memoryview) -> bytes:
    """Returns the block that decompresses to these bytes."""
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
    frame.names_dictionary = bool(flags & _HAS_DICTIONARY)
    reader.take(4 * frame.names_dictionary)
    if xxh32_intdigest(reader.data[start + 4 : reader.at]) >> 8 & 0xFF != reader.number(1):
        raise reader.damaged("has a header that fails its checksum", start + 4)
    reader.check_total(frame.size or 0)
    while header := reader.number(4):
        at = reader.at
        if header & ~_STORED > frame.block_limit:
            raise reader.damaged("has a block that is too large", at)
        block = reader.take(header & ~_STORED)
        if flags & _BLOCK_CHECKSUMS and xxh32_intdigest(block) != reader.number(4):
            raise reader.damaged("has a block that fails its checksum", at)
        reader.add(frame, at, _as_literals(block) if header & _STORED else block)
    frame.checksum = reader.number(4) if flags & _HAS_CHECKSUM else None
    frame.linked = frame.last - frame.first > 1 and not flags & _INDEPENDENT
    return frame


def _legacy_frame(reader: Reader, frame: Frame) -> Frame:
    """Reads a legacy frame. It has no end mark: an impossible length is the next magic number."""
    while reader.at < len(reader.data):
        if (length := reader.number(4)) > 2 * _LEGACY_BLOCK:
            reader.at -= 4
            break
        reader.add(frame, reader.at, reader.take(length))
    return frame
