"""Lists the positions from which regexes are tried, in the order of the text.

The runs then come back from the device in that order, and so do their matches.
"""

from collections.abc import Callable, Iterator

import numpy as np

from vyre.engines.regex.rows import NO_ROWS, chosen, merged, non_overlapping
from vyre.engines.regex.text import Positions

_Ranges = tuple[Positions, Positions, Positions]
"""The key, the first position and the stop of each of some ranges."""
_MANY_POSITIONS, _LONG_RANGE = 4096, 2
"""With fewer positions or shorter ranges, another launch costs more than it can save."""
_ATTEMPTS = 4
"""A new match can displace those that were kept, so the last attempt tries all that is left."""


def in_text_order(
    keys: Positions, firsts: Positions, stops: Positions, most: int
) -> Iterator[tuple[Positions, Positions]]:
    """Yields batches of keys and positions that cover each key's ranges once, by position and key.

    A batch has at most `most` of them, unless one position has more.
    """
    keys, firsts, stops = _not_empty(keys, firsts, stops)
    if not len(keys):
        return
    if (stops - firsts).max() > 1:
        keys, firsts, stops = _disjoint(keys, firsts, stops)
    bits = int(keys.max()).bit_length()
    waiting = [(keys, firsts, stops)]
    while waiting:
        keys, firsts, stops = waiting.pop()
        low, high, counts = firsts.min(), stops.max(), stops - firsts
        if (total := int(counts.sum())) > most and high - low > 1:
            middle = (low + high) // 2
            for bounds in (np.maximum(firsts, middle), stops), (firsts, np.minimum(stops, middle)):
                waiting.append(_not_empty(keys, *bounds))
            continue
        # A pair is one number, with the key in its low bits.
        pairs = (firsts - low) << bits | keys
        if total > len(pairs):
            before = np.cumsum(counts) - counts
            pairs = (pairs - (before << bits)).repeat(counts) + np.arange(
                0, total << bits, 1 << bits
            )
        if (pairs[1:] <= pairs[:-1]).any():
            pairs.sort()
            pairs = chosen(pairs, np.append(True, pairs[1:] != pairs[:-1]))
        yield pairs & (1 << bits) - 1, (pairs >> bits) + low


def first_matches(
    keys: Positions,
    firsts: Positions,
    stops: Positions,
    matches_from: Callable[[Positions, Positions, Positions], Positions],
    resume: Positions,
) -> Positions:
    """Returns the rows (key, start, end) that `non_overlapping` keeps of those from some ranges.

    `matches_from` tries every position of the ranges that it is given. A position inside a match
    that is kept need not be tried, so where the ranges are long, their first positions are tried
    first. That saves a run from every letter of a word, or from every byte of a long line.
    """
    keys, firsts, stops = _not_empty(keys, np.maximum(firsts, resume.take(keys)), stops)
    if (stops - firsts).sum() < _MANY_POSITIONS:
        rows = matches_from(keys, firsts, stops)
        return chosen(rows, non_overlapping(rows, resume))
    # Each key has a stretch of one number line, on which a set is its ranges' rising bounds.
    base, span = firsts.min(), stops.max() - firsts.min() + 1
    keys, firsts, stops = _disjoint(keys, firsts, stops)
    wanted = untried = _bounds(keys * span + firsts - base, keys * span + stops - base)
    rows = NO_ROWS
    for attempt in range(_ATTEMPTS):
        if attempt == _ATTEMPTS - 1:
            wanted = untried
        elif not attempt and (wanted[1::2] - wanted[::2]).mean() >= _LONG_RANGE:
            wanted = _bounds(wanted[::2], wanted[::2] + 1)
        keys = wanted[::2] // span
        shifts = base - keys * span
        rows = merged([rows, matches_from(keys, wanted[::2] + shifts, wanted[1::2] + shifts)])
        kept = chosen(rows, non_overlapping(rows, resume.copy()))
        if wanted is untried:
            break
        keys, starts, ends = kept.take(np.argsort(kept[:, 0], kind="stable"), axis=0).T
        ends = np.minimum(ends, base + span - 1)
        untried = _without(untried, wanted)
        wanted = _without(untried, _bounds(keys * span + starts - base, keys * span + ends - base))
        if not len(wanted):
            break
    resume[kept[:, 0]] = kept[:, 2]
    return kept


def _bounds(firsts: Positions, stops: Positions) -> Positions:
    """Returns the bounds of sorted ranges that do not overlap. Those that touch become one."""
    return _unpaired(np.stack([firsts, stops], axis=1).ravel())


def _unpaired(bounds: Positions) -> Positions:
    apart = np.ones(len(bounds) + 1, bool)
    apart[1:-1] = bounds[1:] != bounds[:-1]
    return chosen(bounds, apart[1:] & apart[:-1])


def _without(bounds: Positions, holes: Positions) -> Positions:
    """Returns the bounds of the positions that are in the first set and not in the second."""
    both = np.concatenate([bounds, holes])
    order = np.argsort(both, kind="stable")
    in_first, in_hole = (
        np.logical_xor.accumulate(x) for x in (order < len(bounds), order >= len(bounds))
    )
    changes = np.diff(in_first & ~in_hole, prepend=False)
    return _unpaired(both.take(order[changes]))


def _disjoint(keys: Positions, firsts: Positions, stops: Positions) -> _Ranges:
    """Returns the same positions as ranges of which none overlaps another with its key."""
    base = firsts.min()
    shifts = keys * (stops.max() - base + 1) - base
    lows, highs = firsts + shifts, stops + shifts
    if (lows[1:] < lows[:-1]).any():
        order = np.argsort(lows)
        keys, shifts, lows, highs = (each.take(order) for each in (keys, shifts, lows, highs))
    highs = np.maximum.accumulate(highs)
    lows[1:] = np.maximum(lows[1:], highs[:-1])
    return _not_empty(keys, lows - shifts, highs - shifts)


def _not_empty(keys: Positions, firsts: Positions, stops: Positions) -> _Ranges:
    full = firsts < stops
    return chosen(keys, full), chosen(firsts, full), chosen(stops, full)
