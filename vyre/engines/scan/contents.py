"""The bytes of a file: in memory if they fit one window, and otherwise on disk."""

import io
import os
import re
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from vyre.engines.regex.text import FILE_WINDOW

CHUNK_BYTES = 1 << 20
_LONGEST_SIGNATURE = 64


class SharedFile:
    """A duplicate file descriptor that threads share. It closes when nothing refers to it."""

    def __init__(self, descriptor: int) -> None:
        self.file, self.lock = os.fdopen(os.dup(descriptor), "rb"), threading.Lock()
        weakref.finalize(self, self.file.close)


class LargeFile:
    """A range of an open file, which is read when it is sliced."""

    def __init__(self, shared: SharedFile, size: int, offset: int = 0) -> None:
        self.shared, self.offset, self._size = shared, offset, size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice, /) -> bytes:
        start, stop, _ = part.indices(self._size)
        with self.shared.lock:
            self.shared.file.seek(self.offset + start)
            data = self.shared.file.read(max(stop - start, 0))
        if len(data) < stop - start:
            raise OSError("it shrank while it was read")
        return data

    def __array__(self) -> NDArray[np.uint8]:
        with self.shared.lock:
            return np.memmap(self.shared.file, np.uint8, "r", self.offset, self._size)


Contents = bytes | LargeFile


def part(data: Contents, start: int, stop: int) -> Contents:
    """Returns `data[start:stop]`, without reading or copying it if it is large."""
    size = min(stop, len(data)) - start
    if isinstance(data, LargeFile) and size > FILE_WINDOW:
        return LargeFile(data.shared, size, data.offset + start)
    return data[start:stop]


def chunks(data: Contents, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
    """Yields a range of the data in pieces of bounded size."""
    stop = len(data) if stop is None else stop
    for at in range(start, stop, CHUNK_BYTES):
        yield data[at : min(at + CHUNK_BYTES, stop)]


def find(data: Contents, signature: re.Pattern[bytes], start: int, stop: int) -> int:
    """Returns the offset of the first match of a short signature in a range, or else `stop`."""
    at, step = start, 512
    while at < stop:
        if found := signature.search(data[at : min(at + step + _LONGEST_SIGNATURE, stop)]):
            return at + found.start()
        at, step = at + step, min(2 * step, CHUNK_BYTES)
    return stop


def gathered(pieces: Iterable[bytes]) -> Contents:
    """Joins the pieces. More than one window of them goes to a private, unnamed temporary file."""
    held, rest = io.BytesIO(), iter(pieces)
    for piece in rest:
        held.write(piece)
        if held.tell() > FILE_WINDOW:
            break
    else:
        return held.getvalue()
    with tempfile.TemporaryFile() as spool:
        spool.writelines(chain([held.getvalue()], rest))
        spool.flush()
        return LargeFile(SharedFile(spool.fileno()), spool.tell())
