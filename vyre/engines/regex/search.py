"""Searches a text with pattern groups, one range of the text at a time."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from vyre import ops
from vyre.array import Array
from vyre.engines.regex.candidates import first_matches, in_text_order
from vyre.engines.regex.case_folding import Folding
from vyre.engines.regex.long_literals import Literals
from vyre.engines.regex.nfa_runs import NO_MATCH, Runs
from vyre.engines.regex.pattern_groups import LONGEST_PREFIX, PatternGroup
from vyre.engines.regex.results import Downloader, rows_of, without_overlaps
from vyre.engines.regex.rows import ROW_BYTES, chosen, in_order, joined, merged, non_overlapping
from vyre.engines.regex.text import Positions, Text
from vyre.engines.regex.verification import Verifier
from vyre.errors import DataError
from vyre.plan.launches import ALIGNMENT
from vyre.runtime.storage import Storage

MAX_ROWS = 1 << 20
"""The most hits, and the most candidate positions, in one batch."""
_KEPT_FACTOR = 64
"""How many times as many matches of literals a batch may have, if the caller keeps them all."""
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
        every_start: bool = True,
    ) -> None:
        """Each group comes with its two tables on the text's backend.

        Without `every_start`, a forward search gives only the rows of a regex that do not overlap.
        """
        self._resume = (
            None if every_start or backward else np.zeros(len(literals.lengths), np.int64)
        )
        self._text, self._literals, self._folding = text, literals, folding
        self._groups, self._backward = groups, backward
        self._runs = [
            Verifier(text, automata, group.plans, backward=backward)
            for group, _, automata in groups
        ]

    def __iter__(self) -> Iterator[Positions]:
        """Yields the sorted rows that start in each range or, if searching backward, end in it."""
        for start, stop, hits in self._batches(MAX_ROWS):
            yield self._rows([*map(rows_of, hits)], start, stop)

    def whole(self, downloader: Downloader) -> Positions:
        """Returns all the rows in order. Searching forward, those of one pattern do not overlap."""
        resume = np.zeros(len(self._literals.lengths), np.int64)
        if self._needs_no_host():
            parts = (hits for _, _, (hits,) in self._batches(_KEPT_FACTOR * MAX_ROWS))
            if not self._backward:
                parts = (without_overlaps(each, self._literals.periodic, resume) for each in parts)
            return downloader.joined(parts)
        if not self._backward:
            return joined(chosen(rows, non_overlapping(rows, resume)) for rows in self)
        # A regex's match is in the range in which it ends, and may start in an earlier one.
        has_regexes = any(len(group.plans) for group, _, _ in self._groups)
        return merged(self) if has_regexes else joined(self)

    def _needs_no_host(self) -> bool:
        """Returns whether there is one group, whose hits are the matches as they stand."""
        folds = self._folding is not None and self._folding.has_variants
        return len(self._groups) == 1 and self._is_exact(self._groups[0][0]) and not folds

    def _is_exact(self, group: PatternGroup) -> bool:
        one_record = [*self._text.offsets[:2]] == [0, self._text.size]
        return one_record and not len(group.plans) and not len(group.known)

    def _batches(self, most: int) -> Iterator[tuple[int, int, list[Storage]]]:
        """Yields the start and the stop of each range, and each group's hits in it.

        A range with over `most` hits is searched in vain, so the next is as long as the last that
        fitted, or twice as long if that had few.
        """
        # Rows past one binding would take a search for each of their pages.
        most = min(most, self._text.backend.limits.binding_bytes // ROW_BYTES)
        length = self._text.window
        for start, end in self._text.windows():
            while start < end:
                stop = min(start + length, end)
                half = (stop - start) // 2 // ALIGNMENT * ALIGNMENT
                try:
                    hits = [
                        self._hits(group, search, start, stop, most if half else None)
                        for group, search, _ in self._groups
                    ]
                except DataError:
                    length = half
                    continue
                if all(4 * each.nbytes <= most * ROW_BYTES for each in hits):
                    length = min(2 * length, self._text.window)
                yield start, stop, hits
                start = stop

    def _hits(
        self, group: PatternGroup, search: Array, start: int, stop: int, most: int | None
    ) -> Storage:
        """Returns the literals that start in a range, in order, or the pieces in and around it."""
        text, literal = self._text, not len(group.plans)
        low = start if literal else max(start - LONGEST_PREFIX, 0)
        high = min(stop + LONGEST_PREFIX, text.size)
        lead = -(-int(group.longest) // _BLOCK_BYTES)
        blocks = min((high - low) // (_BLOCK_BYTES * _CHUNKS), max(_USUAL_BLOCKS, 4 * lead))
        hits = ops.match.dfa_search(
            text.resident(start, low, high),
            search,
            blocks=max(blocks, _FEWEST_BLOCKS),
            lead=lead,
            stop=stop - low if literal else None,
            origin=low,
            max_rows=most,
            backward=literal,
        )._contents()
        hits.settle()
        return hits

    def _rows(self, hits: Sequence[Positions], start: int, stop: int) -> Positions:
        parts: list[Positions] = []
        for (group, _, automata), runs, found in zip(self._groups, self._runs, hits, strict=True):
            if len(group.plans):
                ranges = self._ranges(group, automata, runs, found, start, stop)
                tried = partial(self._matches_from, group, runs, start)
                resume = self._resume
                parts.append(
                    tried(*ranges) if resume is None else first_matches(*ranges, tried, resume)
                )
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

    def _matches_from(
        self,
        group: PatternGroup,
        runs: Verifier,
        home: int,
        regexes: Positions,
        firsts: Positions,
        stops: Positions,
    ) -> Positions:
        """Returns the sorted matches from ranges of positions, as `_ranges` gives those."""
        text, backward, parts = self._text, self._backward, []
        # The pieces of one regex are adjacent, and the first represents them all.
        first_pieces = np.searchsorted(group.patterns, np.arange(group.patterns[-1] + 1))
        for numbers, positions in in_text_order(regexes, firsts, stops, MAX_ROWS):
            lows, highs = text.records_at(positions - backward)
            found = runs.farthest(home, first_pieces.take(numbers), positions, lows, highs)
            good = np.flatnonzero(found != NO_MATCH)
            bounds = (found[good], positions[good])[:: 1 if backward else -1]
            parts.append(np.stack([numbers[good], *bounds], axis=1))
        return in_order(joined(parts))

    def _ranges(
        self,
        group: PatternGroup,
        automata: Array,
        runs: Verifier,
        hits: Positions,
        start: int,
        stop: int,
    ) -> tuple[Positions, Positions, Positions]:
        """Returns, for each hit, its regex and the range of positions to try that from."""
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
        numbers = group.patterns.take(pieces)
        if backward:
            return (
                numbers,
                np.maximum(anchors + least, lows + 1),
                np.minimum(anchors + most, highs) + 1,
            )
        return numbers, np.maximum(anchors - most, lows), np.minimum(anchors - least + 1, highs)
