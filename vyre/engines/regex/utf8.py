"""Decodes UTF-8 on the host, and distinguishes text from binary data."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vyre.engines.regex.text import STRIDE, Positions, Text

LINE_REACH = 256
"""How far a match's line is inspected on each side of it."""
_BLOCK = 1 << 20
_LONGEST = 4
_LEAST_POINT = np.array([0, 0, 0x80, 0x800, 0x10000])
_SIGNS_OF_BINARY = np.ones(256, bool)
_SIGNS_OF_BINARY[[*b"\a\b\t\n\v\f\r\x1b", *range(0x20, 0x80)]] = False
"""The bytes that occur in text only as part of a multi-byte character."""


class Characters(NamedTuple):
    """The valid multi-byte characters of some data, in order."""

    starts: Positions
    lengths: Positions
    points: Positions


def decode(text: Text, data: NDArray[np.uint8], base: int) -> Characters:
    """Returns the multi-byte characters of `data`, which was read from `text` at offset `base`.

    Their starts are relative to `data`. A character that crosses a record boundary is not valid.
    """
    starts = np.flatnonzero(data >= 0xC2)
    padded = np.append(data, np.zeros(_LONGEST, np.uint8))
    leads = data[starts].astype(np.int64)
    lengths = 2 + (leads >= 0xE0) + (leads >= 0xF0)
    points, valid = leads & 0x7F >> lengths, leads <= 0xF4
    for place in range(1, _LONGEST):
        byte, used = padded[starts + place], lengths > place
        points = np.where(used, points << 6 | byte & 0x3F, points)
        valid &= ~used | (byte >> 6 == 2)
    valid &= (points >= _LEAST_POINT[lengths]) & (points <= 0x10FFFF) & (points >> 11 != 0x1B)
    valid &= base + starts + lengths <= text.records_at(base + starts)[1]
    return Characters(starts[valid], lengths[valid], points[valid])


def in_binary(text: Text, starts: Positions, ends: Positions) -> NDArray[np.bool]:
    """Returns which matches lie in lines that hold invalid UTF-8 or a control byte such as NUL.

    Only LINE_REACH bytes on each side of a match count, and only the first STRIDE of a long one.
    """
    ends = np.minimum(ends, starts + STRIDE)
    lows, highs = text.records_at(starts)
    lows, highs = np.maximum(lows, starts - LINE_REACH), np.minimum(highs, ends + LINE_REACH)
    result = np.zeros(len(starts), bool)
    for rows in _by_block(starts):
        base = max(int(lows[rows].min()) - _LONGEST, 0)
        data = text.read(base, min(int(highs[rows].max()) + _LONGEST, text.size))
        signs, characters = _SIGNS_OF_BINARY[data], decode(text, data, base)
        for place in range(_LONGEST):
            signs[characters.starts[characters.lengths > place] + place] = False
        if not len(found := base + np.flatnonzero(signs)):
            continue
        breaks = base + np.concatenate([[-1], np.flatnonzero(data == ord("\n")), [len(data)]])
        first = np.maximum(breaks[np.searchsorted(breaks, starts[rows]) - 1], lows[rows])
        stop = np.minimum(breaks[np.searchsorted(breaks, ends[rows] - 1)], highs[rows])
        result[rows] = np.searchsorted(found, first) < np.searchsorted(found, stop)
    return result


def _by_block(starts: Positions) -> Iterator[Positions]:
    """Yields the indexes of the positions in each block that has any."""
    order = np.argsort(blocks := starts // _BLOCK, kind="stable")
    if len(order):
        yield from np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1)
