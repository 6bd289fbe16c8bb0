"""Case-insensitive matching of text literals that have non-ASCII letters.

The literal automaton folds ASCII letters itself, and stores every other letter in one canonical
case. It also searches for the other cases of those letters, which are called variants here. Where a
variant occurs, the host copies the surrounding data in canonical case, and that copy is searched
instead.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from vyre.engines.regex import utf8
from vyre.engines.regex.pattern_groups import Pattern
from vyre.engines.regex.syntax import is_utf8
from vyre.engines.regex.text import Positions, Text
from vyre.engines.regex.unicode import case_variants

_BLOCK = 4 << 20
_MOST_GROWTH = 3
"""The largest ratio of a variant's bytes to its canonical letter's. The Kelvin sign reaches it."""


class Folding:
    """Adds the case variants to a list of patterns, and recovers the matches that contain them."""

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        folds = [
            each.typed and each.ignore_case and not each.regex and is_utf8(each.text)
            for each in patterns
        ]
        self.patterns = [*patterns]
        """The patterns to compile: those given, in canonical case, and then the variants."""
        texts = []
        for number in np.flatnonzero(folds).tolist():
            if not (text := patterns[number].text).isascii():
                text = text.decode().translate(_canonical_points()).encode()
                self.patterns[number] = patterns[number]._replace(text=text)
            texts.append(text)
        letters = set(b"".join(texts).lower().decode())
        variants = {each for letter in letters for each in case_variants().get(letter, ())[1:]}
        self.patterns += [
            Pattern(each.encode(), False, True, "")
            for each in sorted(variants)
            if not each.isascii()
        ]
        self._given, self._reach = len(patterns), _MOST_GROWTH * max(map(len, texts), default=0)
        self._folds = np.zeros(len(self.patterns), bool)
        self._folds[: self._given] = folds
        self.has_variants = len(self.patterns) > self._given

    def completed(
        self,
        text: Text,
        rows: Positions,
        start: int,
        stop: int,
        search: Callable[[Text], Positions],
    ) -> list[Positions]:
        """Returns the rows from `start` to `stop`, in parts, with each variant replaced by its
        matches.

        `rows` are sorted by their starts. `search` finds the literals in another text.
        """
        if not self.has_variants:
            return [rows]
        is_variant = rows[:, 0] >= self._given
        variants = rows[is_variant, 1]
        # A match may start in this stretch and have its first variant in the next one.
        (low,), (high,) = text.records_at(np.array([stop]))
        if low < stop < high and text.read(stop, min(stop + self._reach, high)).max() >= 0x80:
            variants = np.append(variants, stop)
        if not len(variants):
            return [rows]
        kept, parts = ~is_variant, []
        for first, last in self._regions(variants, start, stop):
            inside = slice(*np.searchsorted(rows[:, 1], [first, last]))
            kept[inside] &= ~self._folds[rows[inside, 0]]
            copy, original = _canonical_copy(text, first, min(last + self._reach, text.size))
            found = search(copy)
            found = found[self._folds[found[:, 0]]]
            found[:, 1:] = original(found[:, 1:])
            parts.append(found[found[:, 1] < last])
        return [rows[kept], *parts]

    def _regions(self, variants: Positions, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Yields disjoint ranges that hold the start of every match with a variant in it."""
        for first in range(start, stop, _BLOCK):
            last = min(first + _BLOCK, stop)
            near = variants[slice(*np.searchsorted(variants, [first, last + self._reach]))]
            if len(near):
                yield max(first, int(near[0]) - self._reach), min(last, int(near[-1]) + 1)


@cache
def _canonical_points() -> dict[int, int]:
    pairs = ((each, variants[0]) for each, variants in case_variants().items())
    return {ord(each): ord(first) for each, first in sorted(pairs) if each != first}


@cache
def _replacements() -> tuple[Positions, Positions, Positions]:
    """Returns the variants in order, and the length and the bytes of each one's replacement."""
    spelt = [chr(point).encode() for point in _canonical_points().values()]
    padded = [[*each.ljust(4)] for each in spelt]
    return np.array([*_canonical_points()]), np.array([*map(len, spelt)]), np.array(padded)


def _canonical_copy(
    text: Text, start: int, stop: int
) -> tuple[Text, Callable[[Positions], Positions]]:
    """Returns part of a text in canonical case, and a map from its positions to the text's."""
    data, (points, new_lengths, new_bytes) = text.read(start, stop).copy(), _replacements()
    characters = utf8.decode(text, data, start)
    which = np.searchsorted(points, characters.points)
    replaced = points.take(which, mode="clip") == characters.points
    starts, lengths, which = (
        characters.starts[replaced],
        characters.lengths[replaced],
        which[replaced],
    )
    surplus = []
    for place in range(4):
        written = place < new_lengths[which]
        data[starts[written] + place] = new_bytes[which[written], place]
        surplus.append(starts[~written & (place < lengths)] + place)
    removed = np.sort(np.concatenate(surplus))
    low, high = np.searchsorted(text.offsets, [start, stop])
    offsets = np.clip(text.offsets[max(low - 1, 0) : high + 1] - start, 0, len(data))
    copy = Text(np.delete(data, removed), offsets - np.searchsorted(removed, offsets), text.backend)
    gaps = removed - np.arange(len(removed))
    return copy, lambda positions: start + positions + np.searchsorted(gaps, positions, "right")
