"""zstd's frames in plain Python, for the references of the ops that read them.

libzstd says only that data is bad, not where. Here a fault of the framing comes first, then the
first damaged block, then a wrong size, and last a checksum.
"""

from dataclasses import dataclass, field

import numpy as np
import zstandard
from xxhash import xxh64_intdigest

from vyre.ir.types import Lanes
from vyre_conform.cases.witnesses import seeded
from vyre_conform.cases.zstd_blocks import (
    COMPRESSED,
    RAW,
    REPEATED,
    RLE,
    Damaged,
    Decoder,
    Sections,
    number,
    require,
    sections,
)
from vyre_conform.reference import Refused

_MAGIC, _SKIPPABLE = 0xFD2FB528, range(0x184D2A50, 0x184D2A60)
_MAX_BLOCK, _LONGEST = 1 << 17, (1 << 31) - 2


class _Fault(Exception):
    """Its argument is the offset of the fault."""


@dataclass
class _Frame:
    """A frame, or a lone block. Each block is its offset, and its contents or its sections."""

    start: int
    window: int = 1 << 32
    size: int | None = None
    checksum: int | None = None
    blocks: list[tuple[int, bytes | Sections]] = field(default_factory=list)
    tables: set[int | str] = field(default_factory=set)
    """Those that a later block may repeat."""

    @property
    def limit(self) -> int:
        return min(self.window, _MAX_BLOCK)


class _Framing:
    """Reads a record's frames, and the bounds that their headers put on its size."""

    def __init__(self, data: bytes, largest: int, compressed: bool) -> None:
        self._data, self._at, self._largest, self._compressed = data, 0, largest, compressed
        magic = number(data[:4])
        self._is_lone = not (compressed and data[4:] and (magic == _MAGIC or magic in _SKIPPABLE))
        self._least, self.most = 0, 0
        self.frames = [_Frame(0)] if self._is_lone else []
        if self._is_lone:
            self._block(self.frames[0], False)
        while self._at < len(data):
            self._frame()

    def _take(self, count: int) -> bytes:
        self._at += count
        if self._at > len(self._data):
            raise _Fault(0 if self._is_lone else len(self._data))
        return self._data[self._at - count : self._at]

    def _frame(self) -> None:
        frame = _Frame(self._at)
        if (magic := number(self._take(4))) in _SKIPPABLE:
            self._take(number(self._take(4)))
            return
        if magic != _MAGIC:
            raise _Fault(frame.start)
        (flags,) = self._take(1)
        is_single = bool(flags & 32)
        exponent, eighths = divmod(number(self._take(1 - is_single)), 8)
        dictionary = number(self._take((0, 1, 2, 4)[flags & 3]))
        stated = self._take((int(is_single), 2, 4, 8)[flags >> 6])
        if flags & 8 or (exponent, eighths) > (21, 0) or dictionary:
            raise _Fault(frame.start)
        frame.size = number(stated) + 256 * (len(stated) == 2) if stated else None
        frame.window = frame.size or 0 if is_single else (8 + eighths) * 2 ** (exponent + 7)
        self.frames.append(frame)
        while not self._block(frame, bool(flags & 4)):
            pass

    def _block(self, frame: _Frame, is_checked: bool) -> bool:
        """Reads a block, and returns whether it is its frame's last."""
        at, header = self._at, number(self._take(3))
        kind, length = header >> 1 & 3, header >> 3
        body = self._take(1 if kind == RLE else length)
        if header & 1 and is_checked:
            frame.checksum = number(self._take(4))
        try:
            require(self._at == len(self._data) or not self._is_lone)
            if kind in (RAW, RLE):
                require(length <= frame.limit or self._is_lone)
                frame.blocks.append((at, body * length if kind == RLE else body))
                least = most = length
            else:
                require(kind == COMPRESSED and self._compressed)
                frame.blocks.append((at, parts := sections(body)))
                least, most = parts.literal_count + 3 * parts.sequence_count, frame.limit
                require(max(length, least) <= most)
                modes = [*enumerate(parts.modes)] + [("tree", parts.style)] * (parts.style > RLE)
                require(all(table in frame.tables for table, mode in modes if mode == REPEATED))
                frame.tables.update(table for table, _ in modes)
        except Damaged:
            raise _Fault(at) from None
        self._least, self.most = self._least + least, self.most + most
        if self._least > self._largest:
            raise _Fault(0)
        return bool(header & 1)


def _contents(frame: _Frame, is_size_only: bool) -> bytearray:
    """Returns a frame's contents, or as many zeros."""
    made, decoder = bytearray(), Decoder()
    for at, block in frame.blocks:
        if isinstance(block, bytes):
            made += block
            continue
        try:
            literals = bytes(block.literal_count) if is_size_only else decoder.literals(block)
            room, used = frame.limit - len(literals), 0
            for run, copied, distance in decoder.sequences(block):
                made += literals[used : used + run]
                room, used = room - copied, used + run
                require(room >= 0 and used <= len(literals))
                require(is_size_only or 0 < distance <= min(len(made), frame.window))
                start = len(made) - distance
                source = b"\0" if is_size_only else made[start : start + copied]
                made += (source * (copied // len(source) + 1))[:copied]
            made += literals[used:]
        except Damaged:
            raise _Fault(at) from None
    return made


def _decode(data: bytes, size: int | None, compressed: bool) -> list[tuple[_Frame, bytearray]]:
    framing = _Framing(data, _LONGEST if size is None else min(size, _LONGEST), compressed)
    if size is not None and not 0 <= size <= min(framing.most, _LONGEST):
        raise _Fault(0)
    decoded = [(frame, _contents(frame, size is None)) for frame in framing.frames]
    for frame, made in decoded:
        if frame.size not in (None, len(made)):
            raise _Fault(frame.start)
    return decoded


def decompress(data: bytes, size: int, compressed: bool = True) -> bytes | Refused:
    """Returns the contents of frames or of a lone block, which must have that size."""
    try:
        decoded = _decode(data, size, compressed)
    except _Fault as fault:
        return Refused(fault.args[0])
    if sum(len(made) for _, made in decoded) != size:
        return Refused(0)
    for frame, made in decoded:
        if frame.checksum not in (None, xxh64_intdigest(made) % (1 << 32)):
            return Refused(frame.start)
    return b"".join(made for _, made in decoded)


def measure(data: bytes) -> int | Refused:
    """Returns the size of the contents, without reading literals, distances or checksums."""
    try:
        return sum(len(made) for _, made in _decode(data, None, True))
    except _Fault as fault:
        return Refused(fault.args[0])


def random_contents(rng: np.random.Generator, size: int) -> bytes:
    """Returns bytes of a skewed alphabet, with runs and repeats of a few lengths and distances."""
    alphabet = rng.permutation(rng.choice([2, 6, 16, 256]))
    distances, lengths = rng.integers(1, rng.choice([4, 60, 2000]), (2, rng.choice([1, 3, 50])))
    skew, longest_run, made = rng.choice([0.03, 0.2, 0.6]), rng.choice([2, 6, 40, 400]), bytearray()
    while len(made) < size:
        picks = rng.geometric(skew, rng.integers(longest_run)) % len(alphabet)
        made += alphabet[picks].astype(np.uint8).tobytes()
        copied = rng.choice(lengths) % 100
        made += (made[-rng.choice(distances) :] * copied)[:copied]
    return bytes(made[:size])


def random_frame(rng: np.random.Generator, contents: bytes) -> bytes:
    """Returns what libzstd makes of the contents, at a random level and with random flushes."""
    level, is_checked = int(rng.choice([-3, 1, 3, 7, 13, 19])), bool(rng.integers(2))
    is_sized = bool(rng.integers(2))
    settings = zstandard.ZstdCompressionParameters.from_level(
        level, source_size=len(contents) + 1, write_checksum=is_checked, write_content_size=is_sized
    )
    stream = zstandard.ZstdCompressor(compression_params=settings).compressobj(len(contents))
    frame, done = b"", 0
    for cut in sorted(rng.integers(0, len(contents) + 1, rng.choice([0, 0, 1, 5]))):
        frame += stream.compress(contents[done:cut]) + stream.flush(
            zstandard.COMPRESSOBJ_FLUSH_BLOCK
        )
        done = cut
    return frame + stream.compress(contents[done:]) + stream.flush()


def random_record(noise: Lanes) -> tuple[bytes, int]:
    """Returns one or more frames, some skippable, of about the size of `noise`, and their size."""
    rng, record, size = seeded(noise), b"", 0
    for _ in range(count := rng.choice([1, 1, 1, 2, 3])):
        if rng.random() < 0.15:
            skipped = noise[: rng.integers(4)].tobytes()
            record += np.array([rng.choice(_SKIPPABLE), len(skipped)], "<u4").tobytes() + skipped
        contents = random_contents(rng, (len(noise) + 3 * min(len(noise), 1000)) // count)
        record, size = record + random_frame(rng, contents), size + len(contents)
    return record, size
