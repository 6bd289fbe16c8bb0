"""Joins, orders and filters arrays of rows (pattern, start, end) on the host."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from vyre.backends.copying import copy
from vyre.calls.host_values import flat_bytes
from vyre.engines.regex.text import Positions

NO_ROWS = np.zeros((0, 3), np.int64)
ROW_BYTES = 24


def chosen(rows: Positions, mask: NDArray[np.bool]) -> Positions:
    """Returns `rows[mask]`, several times as fast as indexing does."""
    return rows if mask.all() else rows.compress(mask, axis=0)


def joined(parts: Iterable[Positions]) -> Positions:
    """Concatenates arrays of rows, without copying if only one is not empty."""
    full = [part for part in parts if len(part)]
    if len(full) == 1:
        return full[0]
    rows, at = np.empty((sum(map(len, full)), 3), np.int64), 0
    for part in full:
        copy(flat_bytes(rows[at : (at := at + len(part))]), flat_bytes(part))
    return rows


def merged(parts: Iterable[Positions]) -> Positions:
    """Joins arrays of rows that are each in order into one that is."""
    full = [part for part in parts if len(part)]
    return in_order(joined(full)) if len(full) > 1 else joined(full)


def in_order(rows: Positions) -> Positions:
    """Sorts rows by start, end and pattern. They are usually sorted by start already."""
    if (rows[1:, 1] < rows[:-1, 1]).any():
        rows = rows.take(np.argsort(rows[:, 1], kind="stable"), axis=0)
    if (same := rows[1:, 1] == rows[:-1, 1]).any():
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
        ties = rows.take(tied, axis=0)
        rows[tied] = ties.take(np.lexsort(ties.T[[0, 2, 1]]), axis=0)
    return rows


def non_overlapping(rows: Positions, resume: Positions) -> NDArray[np.bool]:
    """Returns which sorted rows remain if each pattern's search resumes at the end of its last
    match.

    `resume` holds that position for each pattern, and is updated.
    """
    taken = rows[:, 1] >= resume[rows[:, 0]]
    overlaps = rows[1:, 1] < np.maximum.accumulate(rows[:-1, 2])
    if overlaps.any():
        doubtful = np.flatnonzero(taken & (np.append(overlaps, False) | np.append(False, overlaps)))
        doubtful = doubtful[np.argsort(rows[doubtful, 0], kind="stable")]
        base, span = rows[0, 1], rows[-1, 1] - rows[0, 1] + 1
        keys = rows[doubtful, 0] * span - base
        starts, ends = keys + rows[doubtful, 1], keys + np.minimum(rows[doubtful, 2], base + span)
        # Pointer doubling finds the chain of successors that starts at the first row.
        following = np.append(np.searchsorted(starts, ends), len(starts))
        reached = np.arange(len(following)) == 0
        while following[0] < len(starts):
            reached[following[reached]] = True
            following = following[following]
        taken[doubtful] = reached[:-1]
    kept = chosen(rows, taken)
    resume[kept[:, 0]] = kept[:, 2]
    return taken
