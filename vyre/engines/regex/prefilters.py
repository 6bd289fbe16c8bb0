r"""Prefilters: for each regex, a few short pieces of which every match must contain one.

Searching for whole regexes at once needs an automaton that grows exponentially, even for a regex as
simple as `sk-[a-z-]{48}`. Searching for their rarest pieces does not, and leaves few candidate
positions.

A position that can match a byte or a multi-byte character, as `\w` can, counts as one byte here.
For a multi-byte character, the piece has a branch that ends with that character's first two bytes.
"""

import math
import string
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import pairwise, takewhile
from operator import or_
from typing import Any

from vyre.engines.regex import syntax as s
from vyre.engines.regex import unicode
from vyre.engines.regex.scan_tables import Found, Table, scan_table

Piece = tuple[int, ...]
"""A mask of bytes for each position. Three more masks of 256 bits may lie above each: the first
bytes, the second bytes and all the bytes of the multi-byte characters that the position matches.
"""

LONGEST = 20
MAX_STATES = 1 << 14
NEAR = 32
"""If a piece's distance from the match's start varies by more than this, a backward run narrows
it.
"""
_MAX_PIECES = 16
_MAX_PLACES = 24
_PADDING, _PADDING_PERIOD, _PADDING_KEPT = 256, 4, 8
"""The fewest bytes that count as padding, its longest period, and how much of it a piece may
hold.
"""
_RARE, _WIDE, _MAX_WIDE = 1e-6, 0.05, 3
_BRANCH_WEIGHT = 0.1
_TRACE_COST = 3
"""What narrowing a hit's starts costs, in tries of one start."""
_LONG_RUN = 4
_CONTINUATIONS = (1 << 0xC0) - (1 << 0x80)
_MAX_COUNTED = 256
_SHARES = {
    string.ascii_lowercase + "\n\0_": 0.022,
    string.ascii_uppercase + string.digits + string.punctuation.replace("_", ""): 0.004,
    " ": 0.15,
}
"""Roughly how much of a source tree each of these bytes makes up."""


@dataclass(frozen=True)
class Prefilter:
    """Every match has one of the `pieces` after a prefix of `least` to `most` bytes in `lead`."""

    pieces: tuple[Piece, ...]
    least: int
    most: float
    lead: int
    rest: int = 0
    """The number of items from the piece on, if they are worth trying before the whole regex."""

    def widest(self) -> float:
        """Returns the most bytes before a piece. `most` counts a multi-byte character as one."""
        return self.most * (4 if self.lead >> 256 else 1)

    def trace(self) -> s.Node | None:
        """Returns a regex that walks back from a piece to the match's start or beyond, if
        needed.
        """
        lead = self.lead & s.ANY_BYTE
        if lead == self.lead:
            return s.Repeat(s.Byte(lead), 0, None) if self.most - self.least > NEAR else None
        rest = s.Repeat(s.Byte(_CONTINUATIONS), 0, None)
        character = s.Concat((s.Byte((lead | s.HIGH_BYTES) & ~_CONTINUATIONS), rest))
        most = int(self.most) if self.most <= _MAX_COUNTED else None
        return s.Concat((rest, s.Repeat(character, 0, most)))


@lru_cache(4096)
def _share(among: int) -> float:
    common = sum(
        share for text, share in _SHARES.items() for each in text if among >> ord(each) & 1
    )
    return min(common + 1e-4 * (among & s.ANY_BYTE).bit_count(), 1)


def _frequency(piece: Piece) -> float:
    """Estimates how often a piece occurs. A repeated set counts for less, as digits come in
    runs.
    """
    return math.prod(
        _share(among) ** (0.5 if among == before else 1) for before, among in pairwise((0, *piece))
    )


def _branching(piece: Piece) -> int:
    """Returns how many positions need branches. A long run of one class at the end needs none."""
    run = len([*takewhile(lambda among: among == piece[-1], reversed(piece))])
    return len(piece) - run if run >= _LONG_RUN else len(piece)


def _branch_frequency(piece: Piece) -> float:
    """Estimates how often a piece's branches occur. Those for a letter's other cases are
    ignored.
    """
    return _BRANCH_WEIGHT * sum(
        _frequency(piece[:at]) * _share(firsts)
        for at, among in enumerate(piece[: _branching(piece)])
        if (firsts := among >> 256 & s.ANY_BYTE).bit_count() > 2
    )


def with_branches(piece: Piece) -> list[Piece]:
    """Returns a piece and its branches, as plain sets of bytes."""
    count = _branching(piece)
    plain = tuple(among & s.ANY_BYTE for among in piece[:count])
    # A run of a class is at least as long a run of the bytes that its characters are made of.
    run = tuple(among & s.ANY_BYTE | among >> 768 for among in piece[count:])
    return [plain + run] + [
        (*plain[:at], among >> 256 & s.ANY_BYTE, among >> 512 & s.ANY_BYTE)
        for at, among in enumerate(piece[:count])
        if among >> 256
    ]


def _as_bytes(node: s.Node, backward: bool) -> Any:
    """Returns a tree without Characters that matches at least as much, given its branches."""
    match node:
        case s.Concat(items) | s.Alternation(items):
            return type(node)(tuple(_as_bytes(item, backward) for item in items))
        case s.Repeat(item, least, most, greedy):
            return s.Repeat(_as_bytes(item, backward), least, most, greedy)
        case s.Character(among, points):
            forms = [form[::-1] if backward else form for form in unicode.encodings(points)]
            if not among:
                return s.Alternation(tuple(s.Concat(tuple(map(s.Byte, form))) for form in forms))
            for form in forms:
                among |= form[0] << 256 | form[1] << 512 | reduce(or_, form) << 768
            return s.Byte(among)
    return node


def choose(regex: s.Concat, *, backward: bool) -> Prefilter:
    """Returns the prefilter that should leave the fewest candidates. A `backward` tree is
    mirrored.
    """
    return _best(_as_bytes(regex, backward))


def _best(regex: s.Concat) -> Prefilter:
    options = [Prefilter(((s.alphabet(regex),),), 0, 0, 0)]
    tree, first = _past_padding(regex)
    for at in range(first, min(len(tree.items), first + _MAX_PLACES)):
        prefixes = _continued({((), True)}, s.Concat(tree.items[at:]))
        if all(pieces := _shortest(_trimmed(piece) for piece, _ in prefixes)):
            lead = s.Concat(tree.items[:at])
            (least, most), rest = s.lengths(lead), len(tree.items) - at
            rest *= least < most and rest < len(regex.items)
            options.append(Prefilter(pieces, least, most, s.alphabet(lead), rest))
    match regex.items:
        case (s.Alternation(choices),) if len(choices) <= _MAX_PIECES:
            # The choices may have their rare pieces at different distances from the start.
            parts = [_best(s.Concat(s.parts(choice))) for choice in choices]
            pieces = _shortest(piece for part in parts for piece in part.pieces)
            least, most = min(part.least for part in parts), max(part.most for part in parts)
            options.append(Prefilter(pieces, least, most, reduce(or_, (p.lead for p in parts))))
    return min(options, key=_cost)


def _cost(prefilter: Prefilter) -> float:
    hits = sum(_frequency(piece) + _branch_frequency(piece) for piece in prefilter.pieces)
    starts = min(prefilter.most - prefilter.least + 1, 2 * NEAR)
    if prefilter.most - prefilter.least > NEAR:
        # A run back from the piece leaves only the starts in the lead, which is short for digits.
        starts = min(starts, _TRACE_COST + 1 / max(1 - _share(prefilter.lead) ** 0.5, 1 / starts))
    return max(hits, _RARE**2) * starts


def _shortest(pieces: Iterable[Piece]) -> tuple[Piece, ...]:
    """Returns the pieces in order, without those that start with another one."""
    kept: list[Piece] = []
    for piece in sorted(pieces):
        if not kept or piece[: len(kept[-1])] != kept[-1]:
            kept.append(piece)
    return tuple(kept)


def _past_padding(tree: s.Concat) -> tuple[s.Concat, int]:
    """Returns an equivalent tree, and the first of its items at which a piece may start.

    If a regex starts with long padding, such as zeros, a piece of that would hit at every byte of
    such padding in the data, and each try would be long. So the piece must hold what comes next.
    """
    match items := tree.items:
        case (s.Repeat(s.Concat(unit), least, most), *rest) if least == most:
            items = (*unit * least, *rest)
    for period in range(1, _PADDING_PERIOD + 1) if len(items) > _PADDING else ():
        if not all(isinstance(each, s.Byte) and _is_one_letter(each) for each in items[:period]):
            break
        end = next((k for k in range(period, len(items)) if items[k] != items[k - period]), 0)
        if end >= _PADDING:
            return s.Concat(items), end - _PADDING_KEPT
    return tree, 0


def _is_one_letter(node: s.Byte) -> bool:
    """Returns whether the node matches one byte, or a letter in its two cases."""
    return (node.among & s.ANY_BYTE).bit_count() <= 2


def _trimmed(piece: Piece) -> Piece:
    """Cuts a piece at a wide set that would cost the search more states than it is worth.

    That is the first one after the piece has become rare, or the one past _MAX_WIDE that follow a
    narrow set, because each of those multiplies the states of all other pieces.
    """
    share, wide, anchored = 1.0, 0, False
    for at, among in enumerate(piece):
        is_wide = _share(among) > _WIDE
        wide += anchored and is_wide and not _is_one_letter(s.Byte(among))
        if is_wide and (share < _RARE or wide > _MAX_WIDE):
            return piece[:at]
        share, anchored = share * _share(among), anchored or not is_wide
    return piece


def _continued(prefixes: set[tuple[Piece, bool]], node: s.Node) -> set[tuple[Piece, bool]]:
    """Extends each possible prefix of a match by one node. Only prefixes marked True can grow."""
    closed = {each for each in prefixes if not each[1]}
    if not (going := prefixes - closed):
        return closed
    match node:
        case s.Byte(among):
            going = {((*piece, among), len(piece) + 1 < LONGEST) for piece, _ in going}
        case s.Concat(items):
            for item in items:
                before, going = going, _continued(going, item)
                if _is_worse(going, before):
                    going = {(piece, False) for piece, _ in before}
                if not any(grows for _, grows in going):
                    break
        case s.Alternation(options):
            going = set().union(*(_continued(going, option) for option in options))
        case s.Repeat(item, least, most):
            for _ in range(min(least, LONGEST) if s.lengths(item)[0] else min(least, 1)):
                going = _continued(going, item)
            if most == 1 and least == 0:
                going |= _continued(going, item)
            elif most != least or (least > 1 and not s.lengths(item)[0]):
                going |= {(piece, False) for piece, _ in _continued(going, item)}
    return _reduced(closed | going)


def _is_worse(after: set[tuple[Piece, bool]], before: set[tuple[Piece, bool]]) -> bool:
    """Returns whether prefixes became so many that they had to be cut, and are now more common."""
    now, then = ([piece for piece, _ in each] for each in (after, before))
    if max(map(len, now)) >= max(map(len, then)):
        return False
    return sum(map(_frequency, _shortest(now))) > sum(map(_frequency, _shortest(then)))


def _reduced(prefixes: set[tuple[Piece, bool]]) -> set[tuple[Piece, bool]]:
    """Shortens the prefixes until few remain, or else merges them into one."""
    for length in range(LONGEST, 2, -1) if len(prefixes) > _MAX_PIECES else ():
        cut = {(piece[:length], going and len(piece) < length) for piece, going in prefixes}
        if len(cut) <= _MAX_PIECES:
            return cut
    if len(prefixes) <= 16 * _MAX_PIECES:
        return prefixes
    joined = [0] * min(len(piece) for piece, _ in prefixes)
    for piece, _ in prefixes:
        joined = [among | more for among, more in zip(joined, piece, strict=False)]
    return {(tuple(joined), False)}


def search_table(pieces: Sequence[Piece]) -> Table | None:
    """Returns the DFA that reports each piece under its number, or None if it is too large.

    A state has a bit for each position of each piece that the text so far can have reached.
    """
    columns, samples = s.columns_for(among for piece in pieces for among in piece)
    positions = [among for piece in pieces for among in piece]
    accepting = [
        sum(1 << at for at, among in enumerate(positions) if among >> byte & 1) for byte in samples
    ]
    firsts, lasts, at = 0, dict[int, tuple[int, int]](), 0
    for number, piece in enumerate(pieces):
        firsts, at = firsts | 1 << at, at + len(piece)
        lasts[at - 1] = (number, len(piece))
    ending = sum(1 << last for last in lasts)
    states, numbers, rows, found = [0], {0: 0}, [], dict[int, Found]()
    for number, state in enumerate(states):
        if len(states) > MAX_STATES:
            return None
        moved, row = state << 1 | firsts, []
        for mask in accepting:
            if (following := moved & mask) not in numbers:
                numbers[following] = len(states)
                states.append(following)
            row.append(numbers[following])
        rows.append(row)
        ended = state & ending
        while ended:
            last = ended.bit_length() - 1
            found[number], ended = (lasts[last], *found.get(number, ())), ended ^ 1 << last
    return scan_table(columns, rows, found)
