"""The zstd frame format of RFC 8878. The host finds where each frame ends, and ops do the rest."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vyre import ops
from vyre.calls.host_values import Operand
from vyre.errors import DataError, TooLarge, UnsupportedData
from vyre.formats._frames import MAX_SIZE, Reader, fastest

_MAGIC = 0xFD2FB528
_MAX_BLOCK = 128 << 10
_LONGEST = (1 << 31) - 2
_SINGLE_SEGMENT, _HAS_CHECKSUM = 0x20, 4
_RAW, _RLE, _COMPRESSED = range(3)
_MEASURED_AT_ONCE = 1 << 31


class _Frame(NamedTuple):
    """Where a frame is, and the bounds that its headers put on its contents."""

    start: int
    stop: int
    least: int
    most: int


def zstd(data: Operand, max_size: int = MAX_SIZE) -> bytes:
    """Returns the contents of the zstd frames in `data`, with their checksums verified.

    Raises `OverMaxSize`, before allocating the contents, if they would take more than `max_size`
    bytes. Raises `DataError` for a damaged file, for a frame that needs a dictionary, and for one
    of 2 GiB or more.
    """
    reader = Reader(data, "zstd", max_size)
    frames = [_frame(reader, magic) for magic in reader.magics()]
    reader.check_total(sum(frame.least for frame in frames))
    if not frames:
        return b""
    file = np.frombuffer(reader.data, np.uint8)
    # A skippable frame stays in the record of the frame before it.
    offsets = np.array([*(frame.start for frame in frames), frames[-1].stop])
    with fastest([frame.most for frame in frames]):
        sizes = _sizes(reader, frames, file, offsets)
        with _locating_errors(reader, offsets):
            contents: bytes = ops.compression.zstd(file, sizes, offsets=offsets)[0]
    return contents


def _sizes(
    reader: Reader, frames: list[_Frame], file: NDArray[np.uint8], offsets: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Returns each frame's size. Measuring stops soon after their total is over the limit."""
    sizes = np.array([frame.least for frame in frames], np.int64)
    most = np.array([frame.most for frame in frames], np.int64)
    if sizes.max() > _LONGEST:
        raise _too_long(frames[sizes.argmax()].start)
    cuts = np.flatnonzero(np.diff(most.cumsum() // _MEASURED_AT_ONCE)) + 1
    for run in np.split(np.arange(len(frames)), cuts):
        if (sizes[run] == most[run]).all():
            continue
        bounds = offsets[run[0] : run[-1] + 2]
        with _locating_errors(reader, bounds, is_measuring=True):
            part = file[bounds[0] : bounds[-1]]
            sizes[run] = ops.compression.zstd_size(part, offsets=bounds - bounds[0])
        reader.check_total(int(sizes.sum()))
    return sizes


def _too_long(start: int) -> UnsupportedData:
    problem = f"the zstd frame at offset {start} holds 2 GiB or more"
    return UnsupportedData(problem, "decompress it with the zstd tool", start)


@contextmanager
def _locating_errors(
    reader: Reader, offsets: NDArray[np.int64], is_measuring: bool = False
) -> Iterator[None]:
    """Converts an error in a batch of frames to one at its offset in the file."""
    try:
        yield
    except TooLarge as error:
        problem = f"a zstd frame is too large for this backend: {error.problem}"
        raise TooLarge(problem, "decompress it with the zstd tool") from error
    except DataError as error:
        at = int(offsets[error.record or 0]) + error.offset
        if "the size given" not in error.problem:
            problem = error.problem.partition(", at ")[0]
            raise DataError(f"{problem}, at offset {at}", error.fix, at) from error
        if is_measuring:
            reader.check_total(_LONGEST + 1)
            raise _too_long(at) from error
        raise reader.damaged("has a frame of another size than it states", at) from error


def _frame(reader: Reader, magic: int) -> _Frame:
    start = reader.at - 4
    if magic != _MAGIC:
        problem = f"there is no zstd frame at offset {start}"
        raise DataError(problem, "pass a .zst file; ops.compression.zstd takes blocks", start)
    flags = reader.number(1)
    is_single = bool(flags & _SINGLE_SEGMENT)
    reader.take(1 - is_single)
    if dictionary := reader.number((0, 1, 2, 4)[flags & 3]):
        problem = f"the zstd frame at offset {start} needs the dictionary {dictionary}"
        fix = "decompress it with the zstd tool and that dictionary"
        raise UnsupportedData(problem, fix, start)
    size_bytes = (int(is_single), 2, 4, 8)[flags >> 6]
    stated = reader.number(size_bytes) + 256 * (size_bytes == 2)
    reader.check_total(stated)
    least, most, last = 0, 0, False
    while not last:
        at, header = reader.at, reader.number(3)
        last, kind, length = bool(header & 1), header >> 1 & 3, header >> 3
        if kind not in (_RAW, _RLE, _COMPRESSED):
            raise reader.damaged("has a block of the reserved type", at)
        reader.take(1 if kind == _RLE else length)
        least += 0 if kind == _COMPRESSED else length
        most += _MAX_BLOCK if kind == _COMPRESSED else length
    reader.take(4 if flags & _HAS_CHECKSUM else 0)
    if size_bytes and not least <= stated <= most:
        raise reader.damaged("has a frame of another size than it states", start)
    return _Frame(start, reader.at, *((stated, stated) if size_bytes else (least, most)))
