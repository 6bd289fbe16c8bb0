"""Brings the many matches of literals from a backend to the host, with as few copies as can be."""

import weakref
from collections import deque
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from vyre import ops
from vyre.array import Array
from vyre.backends.protocol import InHostMemory
from vyre.calls.host_values import flat_bytes
from vyre.engines.regex.rows import ROW_BYTES, joined, non_overlapping
from vyre.engines.regex.text import Positions
from vyre.ir import Type
from vyre.ir.types import Lanes
from vyre.plan.graph import Meta
from vyre.runtime.storage import Storage
from vyre.runtime.transfers import download

_MANY_ROWS = 1 << 18
"""From this many rows on, only those that may overlap are read to find out which do."""
_HELD_BYTES = 1 << 30
"""How much may wait on the device, to be read into one array."""
_RECYCLED_BYTES = 16 << 20
"""The least memory that is worth keeping for the next result."""


class Downloader:
    """Reads results, and keeps the memory of the last large one that was dropped for the next.

    Mapping fresh pages takes several times as long as copying rows into them.
    """

    def __init__(self) -> None:
        self._spare = deque[Lanes](maxlen=1)

    def joined(self, parts: Iterable[Storage]) -> Positions:
        """Returns the rows of all the parts, which nothing else may own, as one array."""
        arrays, held = [], list[Storage]()
        for part in parts:
            if held and sum(each.nbytes for each in held) + part.nbytes > _HELD_BYTES:
                arrays.append(self._read(held))
                held = []
            held += [part] * (part.nbytes > 0)
        return joined([*arrays, self._read(held)]) if held else joined(arrays)

    def _read(self, parts: Sequence[Storage]) -> Positions:
        whole = Storage(parts[0].backend, [piece for part in parts for piece in part.pieces])
        needs_no_copy = isinstance(whole.backend, InHostMemory) and len(whole.pieces) == 1
        if needs_no_copy or not _RECYCLED_BYTES <= whole.nbytes <= _HELD_BYTES:
            return rows_of(whole)
        data = download(whole.backend, whole.pieces, self._memory(whole.nbytes))
        return data.view(np.int64).reshape(-1, 3)

    def _memory(self, nbytes: int) -> Lanes:
        try:
            block = self._spare.pop()
        except IndexError:
            block = np.empty(0, np.uint8)
        if not nbytes <= len(block) <= 2 * nbytes:
            block = np.empty(nbytes + nbytes // 8, np.uint8)
        # NumPy makes this array the base of all its views, because its own base is no array.
        lent = np.frombuffer(block.data[:nbytes], np.uint8)
        weakref.finalize(lent, self._spare.append, block).atexit = False
        return lent


def rows_of(hits: Storage) -> Positions:
    """Returns the rows that a search wrote, which nothing else may own."""
    return hits.given_up().view(np.int64).reshape(-1, 3)


def without_overlaps(hits: Storage, periodic: NDArray[np.bool], resume: Positions) -> Storage:
    """Returns the rows that `non_overlapping` keeps. Only `periodic` literals can lose any."""
    if not periodic.any():
        return hits
    if hits.nbytes < _MANY_ROWS * ROW_BYTES:
        taken = non_overlapping(few := rows_of(hits), resume)
        return hits if taken.all() else Storage.of(hits.backend, flat_bytes(few[taken]))
    rows = Array(Meta(Type.I64, (hits.nbytes // ROW_BYTES, 3)), hits)
    doubtful = ops.tensor.nonzero(ops.collection.gather(periodic, rows[:, 0]))[0]
    # A row can overlap one of its literal only if a neighbour starts within its length. The first
    # and the last have their neighbours in other ranges.
    starts, ends = rows[:, 1][doubtful], rows[:, 2][doubtful[1:-1]]
    close = (starts[1:-1] - starts[:-2] < ends - starts[1:-1]) | (starts[2:] < ends)
    parts = doubtful[:1], doubtful[1:-1][close], doubtful[1:][-1:]
    places = np.concatenate([each.numpy() for each in parts])
    if (taken := non_overlapping(rows[places].numpy(), resume)).all():
        return hits
    kept = rows[:, 0] >= 0
    kept[places[~taken]] = False
    return rows[kept]._contents()
