"""What the readers of all archive formats have in common."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from vyre.engines.scan.archives import limits
from vyre.engines.scan.archives.limits import Unreadable
from vyre.engines.scan.contents import Contents, gathered

Wanted = Callable[[str], bool]
"""A function that says whether the member with a given name should be read."""


class Member(NamedTuple):
    """A file in an archive. If it has neither contents nor a problem, it was skipped."""

    name: str | None
    """None for the contents of a compressed file."""
    ranges: Sequence[int]
    """Where the archive keeps its data: a start and a stop for each range, in rising order."""
    contents: Contents | None = None
    """As much of the file as could be read."""
    problem: Unreadable | None = None


def salvaged(pieces: Iterable[bytes]) -> tuple[Contents | None, Unreadable | None]:
    """Joins the pieces up to the first error, and returns them with that error."""
    problem = None

    def readable() -> Iterator[bytes]:
        nonlocal problem
        try:
            yield from pieces
        except Unreadable as error:
            # Without its traceback, the error does not keep the decompressor's buffers alive.
            problem = Unreadable(error.problem, error.fix)

    try:
        contents = gathered(readable())
    except OSError as error:
        fix = "set TMPDIR to a folder with more free space, or exclude it"
        return None, Unreadable(f"it cannot be unpacked: {error.strerror or error}", fix)
    return contents, problem


class IndexReader(io.RawIOBase):
    """A file object for `zipfile` and `tarfile` that limits how much a header can make them
    read.
    """

    def __init__(self, data: Contents, at: int = 0) -> None:
        self._data, self._at = data, at

    def seekable(self) -> bool:
        """Returns True."""
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        """Moves to an offset, and returns it."""
        if (target := offset + (0, self._at, len(self._data))[whence]) < 0:
            raise OSError("an offset lies before the start of the file")
        self._at = target
        return target

    def read(self, size: int = -1, /) -> bytes:
        """Returns the next bytes. Raises `Unreadable` for more than an index may have."""
        left = max(len(self._data) - self._at, 0)
        size = left if size < 0 else min(size, left)
        if size > limits.MAX_INDEX_BYTES:
            problem = f"its directory or a header is over {limits.MAX_INDEX_BYTES >> 20} MiB"
            raise Unreadable(problem, limits.UNPACK_IT)
        self._at += size
        return self._data[self._at - size : self._at]
