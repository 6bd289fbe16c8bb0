"""Searches a text with pattern groups, one range of the text at a time."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from vyre import ops
from vyre.array import Array
from vyre.backends.copying import copy
from vyre.calls.host_values import flat_bytes
from vyre.engines.regex.case_folding import Folding
from vyre.engines.regex.long_literals import Literals
from vyre.engines.regex.nfa_runs import NO_MATCH, Runs
from vyre.engines.regex.pattern_groups import LONGEST_PREFIX, PatternGroup
from vyre.engines.regex.text import Positions, Text
from vyre.engines.regex.verification import Verifier
from vyre.errors import DataError
from vyre.plan.launches import ALIGNMENT
from vyre.runtime.storage import Storage

MAX_ROWS = 1 << 20
"""The most hits, and the most candidate positions, in one batch. A range with more hits is
halved.
"""
NO_ROWS = np.zeros((0, 3), np.int64)
_KEPT_FACTOR = 64
"""How many times as many matches of literals a batch may have, if the caller keeps them all."""
_HELD_BYTES = 1 << 30
"""How much of such matches may wait on the device, to be read into one array."""
_ROW_BYTES = 24
_BLOCK_BYTES = 16
_CHUNKS, _FEWEST_BLOCKS, _USUAL_BLOCKS = 1024, 4, 16
"""A small text is cut into shorter chunks, so that there are about this many."""


class Search:
    """An iterable of the matches in a text, as arrays of rows (pattern, start, end).

    A regex has one row for each start, with the end that backtracking would find. With `backward`,
    it has one row for each end, with the leftmost start.
    """

    def __init__(
        self,
        text: Text,
        literals: Literals,
        groups: Sequence[tuple[PatternGroup, Array, Array]],
        *,
        backward: bool,
        folding: Folding | None = None,
        kept: bool = False,
    ) -> None:
        """Each group comes with its two tables on the text's backend.

        `kept` says that the caller keeps all the rows, so that small batches would save nothing.
        """
        self._text, self._literals, self._folding = text, literals, folding
        self._groups, self._backward, self._kept = groups, backward, kept
        self._runs = [
            Verifier(text, automata, group.plans, backward=backward)
            for group, _, automata in groups
        ]

    def __iter__(self) -> Iterator[Positions]:
        """Yields the sorted rows that start in each range or, if searching backward, end in it."""
        if not (self._kept and self._needs_no_host()):
            for start, stop, hits in self._batches():
                yield self._rows([_downloaded([each]) for each in hits], start, stop)
            return
        # Joining the ranges on the host would take as long as downloading them.
        held: list[Storage] = []
        for _, _, hits in self._batches():
            if sum(each.nbytes for each in held) > _HELD_BYTES:
                yield _downloaded(held)
                held = []
            held += hits
        yield _downloaded(held) if held else NO_ROWS

    def _needs_no_host(self) -> bool:
        """Returns whether there is one group, whose hits are the matches as they stand."""
        folds = self._folding is not None and self._folding.has_variants
        return len(self._groups) == 1 and self._is_exact(self._groups[0][0]) and not folds

    def _is_exact(self, group: PatternGroup) -> bool:
        one_record = [*self._text.offsets[:2]] == [0, self._text.size]
        return one_record and not len(group.plans) and not len(group.known)

    def _batches(self) -> Iterator[tuple[int, int, list[Storage]]]:
        """Yields the start and the stop of each range, and each group's hits in it."""
        for window in self._text.windows():
            ranges = [window]
            while ranges:
                start, stop = ranges.pop()
                half = (stop - start) // 2 // ALIGNMENT * ALIGNMENT
                try:
                    hits = [
                        self._hits(group, search, start, stop, limited=half > 0)
                        for group, search, _ in self._groups
                    ]
                except DataError:
                    ranges += [(start + half, stop), (start, start + half)]
                    continue
                yield start, stop, hits

    def _hits(
        self, group: PatternGroup, search: Array, start: int, stop: int, *, limited: bool
    ) -> Storage:
        """Returns the literals that start in a range, in order, or the pieces in and around it."""
        text, literal, most = self._text, not len(group.plans), MAX_ROWS
        low = start if literal else max(start - LONGEST_PREFIX, 0)
        high = min(stop + LONGEST_PREFIX, text.size)
        if literal and self._kept:
            bound = text.backend.limits.binding_bytes // _ROW_BYTES
            most = max(most, min(_KEPT_FACTOR * most, bound))
        lead = -(-int(group.longest) // _BLOCK_BYTES)
        blocks = min((high - low) // (_BLOCK_BYTES * _CHUNKS), max(_USUAL_BLOCKS, 4 * lead))
        hits = ops.match.dfa_search(
            text.resident(start, low, high),
            search,
            blocks=max(blocks, _FEWEST_BLOCKS),
            lead=lead,
            stop=stop - low if literal else None,
            origin=low,
            max_rows=most if limited else None,
            backward=literal,
        )._contents()
        hits.settle()
        return hits

    def _rows(self, hits: Sequence[Positions], start: int, stop: int) -> Positions:
        parts: list[Positions] = []
        for (group, _, automata), runs, found in zip(self._groups, self._runs, hits, strict=True):
            if len(group.plans):
                parts += map(in_order, self._regex_rows(group, automata, runs, found, start, stop))
            elif len(found):
                parts.append(self._literal_rows(group, found))
        rows = merged(parts)
        if self._folding is None:
            return rows
        parts = self._folding.completed(self._text, rows, start, stop, self._literals_in)
        return merged(parts)

    def _literals_in(self, text: Text) -> Positions:
        groups = [each for each in self._groups if not len(each[0].plans)]
        return joined(Search(text, self._literals, groups, backward=False))

    def _literal_rows(self, group: PatternGroup, hits: Positions) -> Positions:
        """Returns the hits that are whole matches within a record."""
        if self._is_exact(group):
            return hits
        numbers, starts, ends = hits.T
        good = ends <= self._text.records_at(starts)[1]
        good &= starts >= self._text.offsets[0]
        known = starts + group.known.take(numbers) if len(group.known) else ends
        doubtful = np.flatnonzero(good & (known < ends))
        good[doubtful] = self._literals.confirmed(self._text, hits[doubtful], known[doubtful])
        return chosen(hits, good)

    def _regex_rows(
        self,
        group: PatternGroup,
        automata: Array,
        runs: Verifier,
        hits: Positions,
        start: int,
        stop: int,
    ) -> Iterator[Positions]:
        text, backward = self._text, self._backward
        ranges = self._ranges(group, automata, runs, hits, start, stop)
        for pieces, positions in _each_position(*ranges):
            lows, highs = text.records_at(positions - backward)
            found = runs.farthest(start, pieces, positions, lows, highs)
            good = np.flatnonzero(found != NO_MATCH)
            bounds = (found[good], positions[good])[:: 1 if backward else -1]
            yield np.stack([group.patterns[pieces[good]], *bounds], axis=1)

    def _ranges(
        self,
        group: PatternGroup,
        automata: Array,
        runs: Verifier,
        hits: Positions,
        start: int,
        stop: int,
    ) -> tuple[Positions, Positions, Positions]:
        """Returns, for each hit, a piece of its regex and the range of positions to try it from."""
        backward = self._backward
        pieces, anchors = hits[:, 0], hits[:, 2 if backward else 1]
        lows, highs = self._text.records_at(hits[:, 1])
        good = (lows <= hits[:, 1]) & (hits[:, 2] <= highs) & (start <= anchors) & (anchors <= stop)
        # One run from the piece on rules most hits out, where each would have many starts to try.
        tried = np.flatnonzero(good & (group.plans[:, 6] != 0).take(pieces))
        good[tried] = runs.continues(start, *(a[tried] for a in (pieces, anchors, lows, highs)))
        pieces, anchors, lows, highs = (chosen(a, good) for a in (pieces, anchors, lows, highs))
        least = group.plans[:, 1].take(pieces)
        # A match's prefilter hit may lie past this range, so the range's edge counts as a hit.
        edge = start if backward else stop
        (low,), (high,) = self._text.records_at(np.array([edge]))
        if low < edge < high:
            leading = np.flatnonzero(group.plans[:, 2])
            columns = ((pieces, leading), (anchors, edge), (lows, low), (highs, high), (least, 0))
            pieces, anchors, lows, highs, least = (
                np.append(a, np.broadcast_to(b, len(leading))) for a, b in columns
            )
        lows, highs = np.maximum(lows, start), np.minimum(highs, stop)
        most, traces = group.plans[:, 2].take(pieces), group.plans[:, 3].take(pieces)
        if (far := traces >= 0).any():
            tracing = Runs(self._text, automata, backward=not backward)
            reached, _ = tracing.farthest(start, traces[far], anchors[far], lows[far], highs[far])
            most[far] = np.minimum(most[far], np.abs(reached - anchors[far]))
        # The pieces of one regex are adjacent, and the first represents them all.
        pieces = np.searchsorted(group.patterns, group.patterns).take(pieces)
        if backward:
            return (
                pieces,
                np.maximum(anchors + least, lows + 1),
                np.minimum(anchors + most, highs) + 1,
            )
        return pieces, np.maximum(anchors - most, lows), np.minimum(anchors - least + 1, highs)


def _downloaded(parts: Sequence[Storage]) -> Positions:
    whole = Storage(parts[0].backend, [piece for part in parts for piece in part.pieces])
    return whole.read().view(np.int64).reshape(-1, 3)


def _each_position(
    keys: Positions, firsts: Positions, stops: Positions
) -> Iterator[tuple[Positions, Positions]]:
    """Yields batches of (key, position) pairs that cover each key's ranges without duplicates."""
    if not (full := firsts < stops).any():
        return
    keys, firsts, stops = (chosen(each, full) for each in (keys, firsts, stops))
    base, span = firsts.min(), stops.max() - firsts.min() + 1
    lows, highs = (keys * span + each - base for each in (firsts, stops))
    order = np.argsort(lows)
    highs = np.maximum.accumulate(highs[order])
    lows = np.maximum(lows[order], np.append(0, highs[:-1]))
    ends = np.cumsum(highs - lows)
    keys = keys[order]
    shifts = highs - ends - keys * span + base
    for first in range(0, ends[-1], MAX_ROWS):
        last = min(first + MAX_ROWS, ends[-1])
        counts = np.diff(np.clip(ends, first, last), prepend=first)
        yield keys.repeat(counts), shifts.repeat(counts) + np.arange(first, last)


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
