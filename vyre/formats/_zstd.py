"""The zstd frame format of RFC 8878, with raw and RLE blocks only."""

import numpy as np
from xxhash import xxh64_intdigest

from vyre import ops
from vyre.calls.host_values import Operand
from vyre.errors import DataError, UnsupportedData
from vyre.formats._frames import MAX_SIZE, Frame, Reader

_MAGIC = 0xFD2FB528
_MAX_BLOCK = 128 << 10
_SINGLE_SEGMENT, _RESERVED, _HAS_CHECKSUM = 0x20, 8, 4
_RAW, _RLE, _COMPRESSED = range(3)


def zstd(data: Operand, max_size: int = MAX_SIZE) -> bytes:
    """Returns the contents of the zstd frames in `data`, with their checksums verified.

    Only raw and RLE blocks are supported. Most real zstd data has compressed blocks, which raise
    `DataError`, as damaged data does. Raises `OverMaxSize`, before allocating the contents, if they
    would take more than `max_size` bytes.
    """
    reader = Reader(data, "zstd", max_size)
    frames = [_frame(reader, magic) for magic in reader.magics()]
    blocks, offsets = reader.batch()
    sizes = blocks[offsets[:-1, None] + np.arange(3)] @ np.array([1, 1 << 8, 1 << 16]) >> 3
    reader.check_sizes(frames, sizes)
    contents, _ = ops.compression.zstd(blocks, sizes, offsets=offsets)
    return reader.verify(frames, sizes, contents, lambda part: xxh64_intdigest(part) % (1 << 32))


def _frame(reader: Reader, magic: int) -> Frame:
    start = reader.at - 4
    if magic != _MAGIC:
        problem = f"there is no zstd frame at offset {start}"
        raise DataError(problem, "pass a .zst file; ops.compression.zstd takes blocks", start)
    if (flags := reader.number(1)) & _RESERVED:
        raise reader.damaged("has a header with a reserved bit set", start + 4)
    window = None
    if not flags & _SINGLE_SEGMENT:
        exponent, eighths = divmod(reader.number(1), 8)
        window = (8 + eighths) << exponent + 7
    # Raw and RLE blocks use no dictionary, so its id does not matter.
    reader.take((0, 1, 2, 4)[flags & 3])
    size_bytes = (int(window is None), 2, 4, 8)[flags >> 6]
    size = reader.number(size_bytes) + 256 * (size_bytes == 2)
    frame = Frame(
        start, min(size if window is None else window, _MAX_BLOCK), size if size_bytes else None
    )
    reader.check_total(size)
    last = False
    while not last:
        at, header = reader.at, reader.number(3)
        last, kind = bool(header & 1), header >> 1 & 3
        if kind == _COMPRESSED:
            problem = (
                f"the zstd block at offset {at} is compressed, and vyre reads only raw and RLE ones"
            )
            raise UnsupportedData(problem, "decompress this data with the zstandard library", at)
        if kind not in (_RAW, _RLE):
            raise reader.damaged("has a block of the reserved type", at)
        reader.take(1 if kind == _RLE else header >> 3)
        reader.add(frame, at, reader.data[at : reader.at])
    frame.checksum = reader.number(4) if flags & _HAS_CHECKSUM else None
    return frame
