"""Verifies candidate matches of long literals, of which the search finds only a prefix."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vyre.engines.regex.pattern_groups import Pattern
from vyre.engines.regex.text import STRIDE, Positions, Text

_COMPARED_AT_ONCE = 1 << 22
_CHEAP_BYTES, _CHEAP_FACTOR = 4096, 4
"""Overlapping candidates are compared one by one only if that reads at most _CHEAP_BYTES, plus
_CHEAP_FACTOR bytes for each byte that they cover.
"""
_FOLDED = np.array([[*range(256)], [*bytes(range(256)).lower()]], np.uint8)
"""What each byte is compared as, without and with `ignore_case`."""


class Literals:
    """The texts of the patterns, indexed by pattern number."""

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        texts = [each.text.lower() if each.ignore_case else each.text for each in patterns]
        self.lengths = np.array([*map(len, texts)], np.int64)
        self._pool = np.frombuffer(b"".join(texts), np.uint8)
        self._starts = np.cumsum(self.lengths) - self.lengths
        self._folding = np.array([each.ignore_case for each in patterns], np.uint8)

    @cached_property
    def periodic(self) -> NDArray[np.bool]:
        """Which literals end with their own beginning, so that two occurrences can overlap."""
        pool, spans = (
            self._pool.tobytes(),
            zip(self._starts.tolist(), self.lengths.tolist(), strict=True),
        )
        return np.array([_is_periodic(pool[at : at + length]) for at, length in spans], bool)

    def confirmed(self, text: Text, rows: Positions, known: Positions) -> NDArray[np.bool]:
        """Returns which rows (pattern, start, end) are matches. Each already matches up to `known`.

        The work for one literal is linear in the text. Where its candidates overlap so much that
        comparing each would be quadratic, the range that they cover is searched once instead.
        """
        good, sparse = np.zeros(len(rows), bool), np.ones(len(rows), bool)
        for chain in _costly_chains(rows):
            (number, low, _), (_, _, high) = rows[chain[[0, -1]]].tolist()
            literal = self._pool[self._starts[number] :][: self.lengths[number]].tobytes()
            data = text.read(low, high).tobytes()
            found = _occurrences(literal, data.lower() if self._folding[number] else data)
            good[chain], sparse[chain] = found[rows[chain, 1] - low], False
        good[sparse] = self._compared(text, rows[sparse], known[sparse])
        return good

    def _compared(self, text: Text, rows: Positions, known: Positions) -> NDArray[np.bool]:
        good, going, width = np.ones(len(rows), bool), np.arange(len(rows)), 4
        while len(going):
            width = max(min(4 * width, STRIDE, _COMPARED_AT_ONCE // len(going)), 1)
            numbers, starts, ends = rows[going].T[:, :, None]
            places = np.minimum(known[going, None] + np.arange(width), ends - 1)
            found = _FOLDED[self._folding[numbers], text.bytes_at(places)]
            good[going] = (found == self._pool[self._starts[numbers] + places - starts]).all(axis=1)
            known = known + width
            going = going[good[going] & (known[going] < ends[:, 0])]
        return good


def _is_periodic(literal: bytes) -> bool:
    at = literal.find(literal[0], 1)
    while at > 0 and not literal.startswith(literal[at:]):
        at = literal.find(literal[0], at + 1)
    return at > 0


def _costly_chains(rows: Positions) -> Iterator[Positions]:
    """Yields the indexes of each run of overlapping candidates that is too costly to compare."""
    if not len(rows):
        return
    order = np.argsort(rows[:, 0], kind="stable")
    numbers, starts, ends = rows.take(order, axis=0).T
    apart = (numbers[1:] != numbers[:-1]) | (starts[1:] >= ends[:-1])
    firsts = np.flatnonzero(np.append(True, apart))
    stops = np.append(firsts[1:], len(rows))
    work, covered = (stops - firsts) * (ends - starts)[firsts], ends[stops - 1] - starts[firsts]
    for chain in np.flatnonzero(work > _CHEAP_BYTES + _CHEAP_FACTOR * covered):
        yield order[firsts[chain] : stops[chain]]


def _occurrences(literal: bytes, data: bytes) -> NDArray[np.bool]:
    """Marks every position at which a literal starts, in linear time."""
    found, previous, at = np.zeros(len(data), bool), -len(literal), data.find(literal)
    while at >= 0:
        first, period = at, at - previous
        # If two occurrences overlap, each repeat of the bytes between their ends is one more.
        repeats = 1 if period < len(literal) else 0
        while repeats:
            if data.startswith(literal[-period:] * repeats, at + len(literal)):
                at, repeats = at + period * repeats, repeats * 2
            else:
                repeats //= 2
        found[first : at + 1 : period] = True
        previous, at = at, data.find(literal, at + 1)
    return found
