"""Lists the positions from which regexes are tried, in the order of the text.

The runs then come back from the device in that order, and so do their matches.
"""

from collections.abc import Iterator

import numpy as np

from vyre.engines.regex.rows import chosen
from vyre.engines.regex.text import Positions

_Ranges = tuple[Positions, Positions, Positions]
"""The key, the first position and the stop of each of some ranges."""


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
