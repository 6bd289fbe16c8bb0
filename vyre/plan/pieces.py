"""Bytes that lie in several ranges of memory, one after the other."""

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import TypeVar

from vyre.backends.protocol import View
from vyre.plan.launches import ALIGNMENT, Region

Piece = TypeVar("Piece", Region, View)
_size_of: Callable[[Region | View], int] = itemgetter(2)


def total_bytes(pieces: Iterable[Piece]) -> int:
    """Returns how many bytes they hold."""
    return sum(map(_size_of, pieces))


def sliced(pieces: Sequence[Piece], start: int, stop: int) -> tuple[Piece, ...]:
    """Returns the pieces that hold a range of the bytes. There is always at least one."""
    kept = []
    for piece in pieces:
        first, last = max(start, 0), min(stop, piece.nbytes)
        if first < last:
            kept.append(type(piece)(piece[0], piece.offset + first, last - first))
        start, stop = start - piece.nbytes, stop - piece.nbytes
        if stop <= 0:
            break
    return tuple(kept) or (pieces[0]._replace(offset=0, nbytes=0),)


def aligned(piece: Piece) -> Piece:
    """Returns the piece, extended backwards to where a backend can bind it."""
    skipped = piece.offset % ALIGNMENT
    if not skipped:
        return piece
    return piece._replace(offset=piece.offset - skipped, nbytes=piece.nbytes + skipped)


def paginated(pieces: Sequence[Region], limit: int) -> list[tuple[Region, ...]]:
    """Returns the pieces of each page, when a page holds up to `limit` bytes.

    Pieces that can serve as pages do so, since any others have to be copied.
    """
    if (nbytes := total_bytes(pieces)) <= limit:
        return [tuple(pieces)]
    starts = range(0, nbytes, limit)
    bindable = all(each.offset % ALIGNMENT == 0 and not each.buffer.on_host for each in pieces)
    even = all(each.nbytes % ALIGNMENT == 0 for each in pieces[:-1])
    fits = all(each.nbytes <= limit for each in pieces)
    if bindable and even and fits and len(pieces) <= len(starts) + 1:
        return [(each,) for each in pieces]
    return [sliced(pieces, start, start + limit) for start in starts]
