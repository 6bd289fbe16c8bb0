"""RuleSet, which matches the patterns of rules and evaluates their conditions."""

import heapq
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vyre.calls.host_values import Operand
from vyre.engines.regex.matcher import Automata
from vyre.engines.regex.rows import NO_ROWS, joined, non_overlapping
from vyre.engines.regex.search import MAX_ROWS
from vyre.engines.regex.text import Positions, Text
from vyre.engines.rules.base64_runs import decoded_blocks
from vyre.engines.rules.decoding import Layer, decoded_layers
from vyre.engines.rules.edges import Edge, delimited
from vyre.engines.rules.evaluation import MAX_CELLS, Evaluator, Tally
from vyre.engines.rules.filters import Place, is_skipped
from vyre.engines.rules.reading import read_rules
from vyre.engines.rules.rule import Rule
from vyre.engines.rules.screening import Row, has_comment, screened
from vyre.errors import VyreError

_Matches = tuple[Positions, NDArray[np.bool]]
"""A row (form, start, end) for each start that matters, and a mask of those that are reported."""
_PLACE = itemgetter(0, 3)
"""The record and the start of a row."""


class Match(NamedTuple):
    """Where one of a rule's patterns was found. The end is exclusive."""

    pattern: str
    start: int
    end: int


@dataclass(frozen=True)
class Verdict:
    """A rule that fired, with the matches of all its patterns."""

    id: str
    description: str
    severity: str
    matches: tuple[Match, ...]


class RuleSet:
    """A set of compiled rules. Use `RuleSet.load` to make one."""

    def __init__(
        self, rules: Sequence[Rule], *, cached: bool = False, disjoint: bool = False
    ) -> None:
        """With `disjoint`, the patterns take turns as in grep: the leftmost, then the longest."""
        self._rules, self._disjoint = rules, disjoint
        self._filters = [rule.filter for rule in rules]
        # The global allowlists of each file of rules, or none for a file that has no such thing.
        self._shared = {each.shared if each else () for each in self._filters}
        # A slot is a named pattern of a rule.
        slots = [
            (k, name, forms)
            for k, rule in enumerate(rules)
            for name, forms in rule.patterns.items()
        ]
        self._names = [name for _, name, _ in slots]
        self._rule_of = np.array([k for k, _, _ in slots], np.int64)
        self._slot_of = np.array(
            [k for k, (*_, forms) in enumerate(slots) for _ in forms], np.int64
        )
        flat = [form for *_, forms in slots for form in forms]
        self._automata = Automata([form.pattern for form in flat], cached=cached)
        self._regexes = sum(form.pattern.regex for form in flat)
        self._edges = np.array([form.edge for form in flat], np.int64)
        self._in_base64 = np.array([rule.base64 for rule in rules])[self._rule_of[self._slot_of]]
        allowed = [(k, pattern) for k, rule in enumerate(rules) for pattern in rule.allow]
        self._allowing = np.array([k for k, _ in allowed], np.int64)
        self._allow = Automata([pattern for _, pattern in allowed], cached=cached and bool(allowed))
        self._judged = [k for k, rule in enumerate(rules) if rule.condition]
        firsts = np.searchsorted(self._rule_of, np.arange(len(rules) + 1)).tolist()
        conditions = [
            (c, range(*firsts[k : k + 2])) for k in self._judged if (c := rules[k].condition)
        ]
        self._evaluator = Evaluator(conditions, len(slots))
        widths = self._evaluator.width, len(self._evaluator.reads), len(self._judged), 1
        self._files_at_once = MAX_CELLS // max(widths)

    def __repr__(self) -> str:
        return f"<RuleSet of {len(self._rules):,} rules>"

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "RuleSet":
        """Returns the compiled rules of the TOML file at `path`, in vyre's or gitleaks' format.

        Raises VyreError if the file cannot be read, or if a rule or one of its patterns is invalid.
        """
        if not isinstance(path, str | os.PathLike):
            raise VyreError(f"RuleSet.load got {path!r:.80}", "pass the path of a file of rules")
        return cls(read_rules(Path(path)))

    def scan(self, data: Operand) -> list[Verdict]:
        """Returns a Verdict for each rule that fires on `data`, in the order of the rule file.

        Raises VyreError if `data` is not bytes or an array of bytes.
        """
        matches: dict[int, list[Match]] = {}
        for _, rule, slot, start, end, *_ in self._findings(Text.of(data), lambda _: Place()):
            matches.setdefault(rule, [])
            if slot >= 0:
                matches[rule].append(Match(self._names[slot], start, end))
        fired = [(self._rules[k], found) for k, found in sorted(matches.items())]
        return [
            Verdict(rule.id, rule.description, rule.severity, tuple(found)) for rule, found in fired
        ]

    def _skips(self, place: Callable[[], Place]) -> bool:
        """Returns whether global allowlists leave no rule that could report anything in a place."""
        return all(self._shared) and all(is_skipped(each, place()) for each in self._shared)

    def _findings(self, text: Text, place_of: Callable[[int], Place]) -> Iterator[Row]:
        """Yields a row for each finding, by record and start. `place_of` takes a record."""
        rows = (row for rows in self._fired(text) for row in rows.tolist())
        if not any(self._filters):
            return rows
        decoded = (
            row for group in decoded_layers(text) for row in self._decoded(text, group, place_of)
        )
        return _without_repeats(screened(rows, text, self._filters, place_of), decoded)

    def _decoded(
        self, source: Text, layers: Sequence[Layer], place_of: Callable[[int], Place]
    ) -> list[Row]:
        """Returns the sorted rows of the source for what gitleaks' rules find in decoded values."""
        offsets = np.cumsum([0, *(len(each.data) for each in layers)]).tolist()
        text, found = Text.of(b"".join(each.data for each in layers), offsets), []
        touching = (
            [k, rule, slot, start, end]
            for rows, shown in self._matches(text)
            for k, rule, slot, start, end in self._described(text, rows[shown]).tolist()
            if self._filters[rule] and layers[k].touches(start - offsets[k], end - offsets[k])
        )
        kept = screened(touching, text, self._filters, lambda k: place_of(layers[k].record))
        for k, rule, slot, *bounds in (row for row in kept if row[2] >= 0):
            layer, (start, end, first, last) = layers[k], (at - offsets[k] for at in bounds)
            spans = *layer.in_source(start, end), *layer.in_source(first, last)
            row = [layer.record, rule, slot, *spans]
            if spans[0] in layer.own and not has_comment(source, row):
                found.append(row)
        return sorted(found, key=_PLACE)

    def _fired(self, text: Text) -> Iterator[Positions]:
        """Yields rows (record, rule, slot, start, end) for the rules that fire, by record and
        start.

        A rule that fires without a match has one row at the record's start, with the slot -1.
        """
        if not self._judged:
            yield from (self._described(text, rows[shown]) for rows, shown in self._matches(text))
            return
        fired, unmatched, kept = self._judge(text)
        column = np.full(len(self._rules), -1)
        column[self._judged] = np.arange(len(self._judged))
        records, which = np.nonzero(fired[:, :-1] & unmatched)
        starts = text.offsets[records]
        bare = np.stack(
            [records, np.array(self._judged)[which], np.full(len(which), -1), starts, starts],
            axis=1,
        )
        for rows in (rows[shown] for rows, shown in self._matches(text)) if kept is None else kept:
            found = self._described(text, rows)
            found = found[fired[found[:, 0], column[found[:, 1]]]]
            due = np.searchsorted(bare[:, 0], found[-1, 0], "right") if len(found) else 0
            found, bare = np.concatenate([bare[:due], found]), bare[due:]
            yield found[np.argsort(found[:, 0], kind="stable")]
        yield bare

    def _judge(
        self, text: Text
    ) -> tuple[NDArray[np.bool], NDArray[np.bool], list[Positions] | None]:
        """Evaluates the conditions for each record.

        Returns which conditions hold, with an extra last column of True; which of their rules have
        no match; and the matches, or None if they are too many to keep.
        """
        files = len(text.offsets) - 1
        tally, kept, count = Tally(self._evaluator, files), [NO_ROWS], 0
        unmatched = np.ones((files, len(self._judged)), bool)
        for rows, shown in self._matches(text):
            records, rules, slots, starts, _ = self._described(text, rows).T
            # Both forms of a wide pattern may start at one offset, which counts once.
            fresh = np.sort(
                np.unique((starts - starts[:1]) * len(self._names) + slots, return_index=True)[1]
            )
            tally.add(records[fresh], slots[fresh], (starts - text.offsets[records])[fresh])
            judged = np.isin(rules, self._judged)
            unmatched[records[judged], np.searchsorted(self._judged, rules[judged])] = False
            if (count := count + int(shown.sum())) <= MAX_ROWS:
                kept.append(rows[shown])
        fired = np.pad(tally.verdicts(text), ((0, 0), (0, 1)), constant_values=True)
        return fired, unmatched, kept if count <= MAX_ROWS else None

    def _described(self, text: Text, rows: Positions) -> Positions:
        records, slots = (
            np.searchsorted(text.offsets, rows[:, 1], "right") - 1,
            self._slot_of[rows[:, 0]],
        )
        return np.column_stack([records, self._rule_of[slots], slots, rows[:, 1:]])

    def _matches(self, text: Text, *, anywhere: bool = False) -> Iterator[_Matches]:
        """Yields the matches in a text and in its base64, in the order of their starts.

        With `anywhere`, a match counts inside a word too.
        """
        loose = np.where(self._edges == Edge.WORD_AND_NEXT, self._edges, Edge.ANY)
        edges = loose if anywhere else self._edges
        # Conditions count every start, and a match that is dropped lets the starts inside it count.
        takes_turns = self._disjoint and (anywhere or len(edges) > 1)
        every_start = bool(self._judged or edges.any() or takes_turns)
        plain = self._reported(text, self._found(text, edges, every_start=every_start))
        if not self._in_base64.any():
            return plain
        both = _merged(map(np.column_stack, plain), self._encoded_matches(text))
        return ((rows[:, :3], rows[:, 3] == 1) for rows in both)

    def _encoded_matches(self, text: Text) -> Iterator[Positions]:
        """Yields the matches in each block's base64, with their mask as a fourth column."""
        # What is decoded before a token may be the noise of an unrelated line.
        edges = np.where(self._edges == Edge.TOKEN, Edge.ANY, self._edges)

        def search(decoded: Text) -> Positions:
            return joined(rows[self._in_base64[rows[:, 0]]] for rows in self._found(decoded, edges))

        for block in decoded_blocks(text):
            (matches,) = self._reported(block.text, [block.matches(search)])
            rows = block.in_source(np.column_stack(matches))
            yield rows[np.argsort(rows[:, 1], kind="stable")]

    def _found(
        self, text: Text, edges: Positions, *, every_start: bool = True
    ) -> Iterator[Positions]:
        for rows in self._automata.search(text, every_start=every_start):
            yield delimited(text, rows, edges) if edges.any() else rows

    def _reported(self, text: Text, found: Iterable[Positions]) -> Iterator[_Matches]:
        """Marks the matches that do not overlap, and drops those that their rules allow."""
        resume, allowed_until = np.zeros((2, len(self._slot_of)), np.int64)
        for rows in found:
            shown = (_leftmost_longest if self._disjoint else non_overlapping)(rows, resume)
            if len(self._allowing) and len(rows):
                kept = ~_within(rows, self._allowed(text, rows[shown]), allowed_until)
                rows, shown = rows[kept], shown[kept]
            yield rows, shown

    def _allowed(self, text: Text, rows: Positions) -> Positions:
        """Returns the rows whose text matches one of their rule's `allow` regexes."""
        rules = self._rule_of[self._slot_of[rows[:, 0]]]
        asked = np.isin(rules, self._allowing)
        rows, rules, allowed = rows[asked], rules[asked], [NO_ROWS]
        if len(rows):
            low = int(rows[0, 1])
            data = text.read(low, int(rows[:, 2].max())).data
            joined = b"".join(data[start - low : end - low] for _, start, end in rows.tolist())
            texts = Text.of(joined, np.cumsum(np.append(0, rows[:, 2] - rows[:, 1])))
            for found in self._allow.search(texts):
                which = np.searchsorted(texts.offsets, found[:, 1], "right") - 1
                allowed.append(rows[np.unique(which[self._allowing[found[:, 0]] == rules[which]])])
        return np.concatenate(allowed)


def _without_repeats(plain: Iterable[Row], decoded: Iterable[Row]) -> Iterator[Row]:
    """Merges rows, and drops a decoded one that lies within an earlier finding of its rule."""
    ends: dict[int, int] = {}
    marked = ((row, True) for row in plain), ((row, False) for row in decoded)
    for row, is_plain in heapq.merge(*marked, key=lambda each: _PLACE(each[0])):
        if is_plain or row[4] > ends.get(row[1], 0):
            ends[row[1]] = row[4]
            yield row


def _leftmost_longest(rows: Positions, resume: Positions) -> NDArray[np.bool]:
    """Does as `non_overlapping` does, with all patterns as one that prefers its longest match."""
    shown = np.append(rows[1:, 1] != rows[:-1, 1], True)[: len(rows)]
    shown[shown] = non_overlapping(rows[shown] * [0, 1, 1], resume)
    return shown


def _merged(first: Iterable[Positions], second: Iterator[Positions]) -> Iterator[Positions]:
    """Merges two series of arrays whose rows are sorted by their starts."""
    waiting = np.zeros((0, 4), np.int64)
    for rows in filter(len, first):
        while (
            not (waiting[-1:, 1] > rows[-1, 1]).any() and (more := next(second, None)) is not None
        ):
            waiting = np.concatenate([waiting, more])
        due, waiting = np.split(waiting, [np.searchsorted(waiting[:, 1], rows[-1, 1], "right")])
        rows = np.concatenate([rows, due])
        yield rows[np.argsort(rows[:, 1], kind="stable")]
    yield waiting
    yield from second


def _within(rows: Positions, spans: Positions, until: Positions) -> NDArray[np.bool]:
    """Returns which rows start inside a span of their pattern or before `until`, which is
    updated.
    """
    inside = rows[:, 1] < until[rows[:, 0]]
    if len(spans):
        base, width = rows[0, 1], rows[-1, 1] - rows[0, 1] + 1
        keys = spans[:, 0] * width + spans[:, 1] - base
        order = np.argsort(keys)
        before = spans[
            order[np.searchsorted(keys[order], rows[:, 0] * width + rows[:, 1] - base, "right") - 1]
        ]
        inside |= (
            (before[:, 0] == rows[:, 0])
            & (before[:, 1] <= rows[:, 1])
            & (rows[:, 1] < before[:, 2])
        )
        np.maximum.at(until, spans[:, 0], spans[:, 2])
    return inside
