"""How far one file may expand, so that a decompression bomb costs bounded time and space."""

from vyre.errors import VyreError

MAX_DEPTH = 16
MAX_MEMBERS = 1_000_000
MAX_BYTES = 16 << 30
FREE_BYTES = 64 << 20
"""What any file may expand to, however small it is."""
MAX_RATIO = 500
"""How much more it may expand to for each compressed byte. Deflate gives 1,030 on zeros."""
MAX_INDEX_BYTES = 32 << 20
"""The largest zip directory or tar header, which the libraries hold in memory."""
MAX_REFUSALS = 16
"""After this many members were too large, the rest of the file is not tried."""

UNPACK_IT = "unpack it yourself and scan the result, or exclude it"


class Unreadable(VyreError):
    """Some of a file's contents cannot be scanned."""


def damaged(problem: str) -> Unreadable:
    """Returns the error for data that break their format."""
    return Unreadable(problem, "replace it with a whole, undamaged copy, or exclude it")


class Budget:
    """Tracks how much of the limits one file has used, including everything nested in it."""

    def __init__(self, file_size: int) -> None:
        self._file_size = file_size
        self._members = self._consumed = self._expanded = self._refusals = 0

    def add_members(self, count: int = 1) -> None:
        """Counts members or compressed frames. Raises `Unreadable` if there are too many."""
        self._members += count
        if self._members > MAX_MEMBERS:
            raise Unreadable(f"it has over {MAX_MEMBERS:,} members and frames", UNPACK_IT)
        if self._refusals >= MAX_REFUSALS:
            raise Unreadable(f"{MAX_REFUSALS} of its members expand too far", UNPACK_IT)

    def add_bytes(self, consumed: int, produced: int) -> None:
        """Counts a step of decompression. Raises `Unreadable` if its output is over a limit."""
        self._consumed = min(self._consumed + consumed, self._file_size)
        expanded = self._expanded + produced
        if expanded > MAX_BYTES:
            problem = f"it expands to over {MAX_BYTES >> 30} GiB"
        elif expanded > FREE_BYTES + MAX_RATIO * self._consumed:
            problem = f"it expands to over {FREE_BYTES >> 20} MiB plus {MAX_RATIO} times its size"
        else:
            self._expanded = expanded
            return
        self._refusals += 1
        raise Unreadable(problem, UNPACK_IT)
