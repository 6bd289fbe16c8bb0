"""Cuts a result whose length the data decide down to the length that its launch has reported."""

from collections.abc import Callable, Sequence

from vyre.errors import DataError, VyreError
from vyre.ir import reports
from vyre.plan.launches import Counted
from vyre.plan.pieces import Piece, sliced, total_bytes

_SPARSE = 4
"""A result moves to a smaller buffer if its own is over this many times as large as it is."""
_NEGLIGIBLE_BYTES = 4096


def trimmed(
    counted: Counted,
    words: bytes,
    size: int,
    room: Sequence[Piece],
    error: Callable[[], DataError | None],
    move: Callable[[Piece], Piece],
) -> tuple[Piece, ...]:
    """Returns the pieces of `room` that a result fills, with elements of `size` bytes.

    `words` are the launch's report, `error` waits for any bad input that it has found, and `move`
    copies a piece to a buffer of its own. Raises VyreError if good input gives too long a result.
    """
    nbytes = reports.lengths(counted.program, words)[counted.name] * size
    if nbytes > total_bytes(room) and not error():
        op = counted.program.name.partition("@")[0]
        problem = f"{op} reports a length for {counted.name} that is past its capacity"
        raise VyreError(problem, "raise the capacity in its spec, or make it an estimate")
    *full, last = sliced(room, 0, nbytes)
    is_sparse = room[len(full)].nbytes > max(_SPARSE * last.nbytes, _NEGLIGIBLE_BYTES)
    return *full, move(last) if is_sparse else last
