"""Decompressing one frame, a bounded piece at a time."""

import bz2
import lzma
import zlib
from array import array
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from vyre.engines.scan.archives.limits import UNPACK_IT, Budget, Unreadable, damaged
from vyre.engines.scan.contents import CHUNK_BYTES, Contents

MAX_WINDOW_BYTES = 256 << 20
"""The most history that an xz or zstd frame may ask its decompressor to keep."""


class Codec(NamedTuple):
    """A compression method."""

    name: str
    decompressor: Callable[[], Any]
    """Makes an object that has `decompress`, `eof` and `unused_data`."""
    step: int = 16 << 10
    """How many bytes it is given at once. These expand to 32 MiB at most, unless it is `paced`."""
    paced: bool = False
    """Whether it must be told how much output to give at once."""
    prefix: bytes = b""
    """A header that the decompressor expects and the data lack."""


def _zstd() -> Any:
    import zstandard

    return zstandard.ZstdDecompressor(max_window_size=MAX_WINDOW_BYTES).decompressobj()


GZIP = Codec("gzip", lambda: zlib.decompressobj(zlib.MAX_WBITS | 16))
ZLIB = Codec("zlib", zlib.decompressobj)
DEFLATE = Codec("Deflate", lambda: zlib.decompressobj(-zlib.MAX_WBITS))
BZIP2 = Codec("bzip2", bz2.BZ2Decompressor, paced=True)
XZ = Codec("xz", lambda: lzma.LZMADecompressor(memlimit=MAX_WINDOW_BYTES), paced=True)
ZSTD = Codec("zstd", _zstd, step=1 << 10)


class Expansion:
    """Decompresses frames from a range of data, and records which ranges held compressed bytes."""

    def __init__(self, data: Contents, start: int, stop: int, budget: Budget) -> None:
        self.data, self.at, self.stop, self.budget = data, start, min(stop, len(data)), budget
        self.ranges = array("q")

    def frame(self, codec: Codec, header_bytes: int = 0) -> Iterator[bytes]:
        """Yields the contents of the next frame. Raises `Unreadable` after the last good byte.

        The frame's header is left out of `ranges`, because it is not compressed data.
        """
        start, produced = self.at, 0
        self.ranges.extend([start + header_bytes] * 2)
        try:
            for piece in self._pieces(codec, start, self.stop):
                produced += len(piece)
                yield self.counted(piece)
        except _Failure as failure:
            # A call that fails loses its output, so that step is repeated a byte at a time.
            try:
                for piece in self._pieces(codec, start, failure.at):
                    if len(piece) > produced:
                        yield self.counted(piece[produced:])
                    produced = max(produced - len(piece), 0)
            except _Failure:
                pass
            raise failure.error from None

    def number(self, at: int, size: int) -> int:
        """Returns the little-endian integer at an offset of the data."""
        return int.from_bytes(self.data[at : at + size], "little")

    def counted(self, piece: bytes) -> bytes:
        """Returns a piece of output, after charging it and the input so far to the budget."""
        self.budget.add_bytes(max(self.at - self.ranges[-1], 0), len(piece))
        self.ranges[-1] = max(self.at, self.ranges[-1])
        return piece

    def _pieces(self, codec: Codec, start: int, slow_from: int) -> Iterator[bytes]:
        decompressor, self.at, last = codec.decompressor(), start, start
        while not decompressor.eof:
            given = b""
            if not codec.paced or decompressor.needs_input:
                if self.at >= self.stop:
                    raise _Failure(last, damaged(f"the {codec.name} data end early"))
                last, step = self.at, codec.step if self.at < slow_from else 1
                given = self.data[last : min(last + step, self.stop)]
                self.at += len(given)
                given = codec.prefix + given if last == start else given
            try:
                piece = decompressor.decompress(given, *[CHUNK_BYTES] * codec.paced)
            except MemoryError:
                raise
            except Exception as error:  # Each library raises its own exception class.
                raise _Failure(last, _explained(codec, error)) from None
            if decompressor.eof:
                self.at -= len(decompressor.unused_data)
            if piece:
                yield piece


class _Failure(Exception):
    """A decompressor failed in the step that starts at an offset."""

    def __init__(self, at: int, error: Unreadable) -> None:
        self.at, self.error = at, error


def _explained(codec: Codec, error: Exception) -> Unreadable:
    reason = str(error).rpartition(": ")[2]
    if "memory" in reason.lower():
        problem = f"the {codec.name} data need a window of over {MAX_WINDOW_BYTES >> 20} MiB"
        return Unreadable(problem, UNPACK_IT)
    if "dictionary" in reason.lower():
        return Unreadable(f"the {codec.name} data need a dictionary", UNPACK_IT)
    return damaged(f"the {codec.name} data are damaged ({reason})")
