"""Drops matches that are only part of a word, by each of several ideas of a word."""

import re
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from vyre.engines.regex import unicode
from vyre.engines.regex.rows import in_order
from vyre.engines.regex.text import Positions, Text
from vyre.engines.rules.peeking import OUTSIDE, peek


class Edge(IntEnum):
    """What may stand beside a match."""

    ANY = 0
    FULLWORD = 1
    """No ASCII letter or digit, as in YARA."""
    WIDE_FULLWORD = 2
    """No ASCII letter or digit in UTF-16LE, as in YARA."""
    TOKEN = 3
    """No ASCII letter or digit before it, except the last of an escape."""
    WORD = 4
    r"""Nothing that `\w` matches, as in grep."""
    WORD_AND_NEXT = 5
    """The same, for a regex that also takes in the character after its word. That character is
    removed, and the match counts as one of the next form.
    """


_LONGEST_CHARACTER = 4
_LONGEST_ESCAPE = 24
_ESCAPE = re.compile(
    rb"(?:\\(?:[abfnrtv0]|[0-7]{3}|x\w\w|u\w{4})|%(?:25)*[0-9A-Fa-f]{2}|=3D|\[[0-9;]*[mK]|\(B)\Z"
)
"""An escape of a string, a URL or an email, or the end of a terminal's colour code."""
_IS_ALPHANUMERIC = np.array([bytes([byte]).isalnum() for byte in range(256)] + [False])
"""Its last entry is that of OUTSIDE."""


def delimited(text: Text, rows: Positions, edges: Positions) -> Positions:
    """Returns the sorted rows (form, start, end) that have their form's Edge in `edges`."""
    kinds, kept = edges[rows[:, 0]], np.ones(len(rows), bool)
    if (longer := kinds == Edge.WORD_AND_NEXT).any():
        rows = _without_last_characters(text, rows, longer)
        kinds, kept = edges[rows[:, 0]], _is_longest(rows)
    for kind in set(np.unique(kinds).tolist()) - {Edge.ANY}:
        own = np.flatnonzero(kinds == kind)
        kept[own] &= ~_is_joined(Edge(kind), text, rows[own, 1], rows[own, 2])
    return rows[kept]


def _is_joined(edge: Edge, text: Text, starts: Positions, ends: Positions) -> NDArray[np.bool]:
    bounds = text.records_at(starts)

    def before(count: int) -> Positions:
        return peek(text, starts - count, count, *bounds)

    def after(count: int) -> Positions:
        return peek(text, ends, count, *bounds)

    joined: NDArray[np.bool]
    match edge:
        case Edge.FULLWORD:
            joined = _IS_ALPHANUMERIC[before(1)[:, 0]] | _IS_ALPHANUMERIC[after(1)[:, 0]]
        case Edge.WIDE_FULLWORD:
            units = np.stack([before(2), after(2)])
            joined = (_IS_ALPHANUMERIC[units[..., 0]] & (units[..., 1] == 0)).any(axis=0)
        case Edge.TOKEN:
            near = before(_LONGEST_ESCAPE)
            joined = _IS_ALPHANUMERIC[near[:, -1]]
            joined[joined] = [not _ESCAPE.search(_bytes(each)) for each in near[joined]]
        case _:
            last, first = before(_LONGEST_CHARACTER), after(_LONGEST_CHARACTER)
            joined = _is_word_character(last, -1) | _is_word_character(first, 0)
    return joined


def _bytes(near: Positions) -> bytes:
    return bytes(near[near != OUTSIDE].tolist())


def _character(near: Positions, side: int) -> str:
    """Returns the first or the last character of some bytes. An invalid byte is a surrogate."""
    return _bytes(near).decode(errors="surrogateescape")[side]


def _is_word_character(near: Positions, side: int) -> NDArray[np.bool]:
    """Returns whether the first or the last character of each row of bytes is part of a word."""
    found: NDArray[np.bool] = _IS_ALPHANUMERIC[near[:, side]] | (near[:, side] == ord("_"))
    if (wide := near[:, side] >= 0x80).any():
        points = [ord(_character(each, side)) for each in near[wide]]
        found[wide] = np.searchsorted(sorted(unicode.word_characters()), points, "right") % 2 == 1
    return found


def _without_last_characters(text: Text, rows: Positions, which: NDArray[np.bool]) -> Positions:
    rows, (starts, ends) = rows.copy(), rows[which, 1:].T
    near = peek(text, ends - _LONGEST_CHARACTER, _LONGEST_CHARACTER, starts + 1, ends)
    lengths, wide = np.ones(len(near), np.int64), near[:, -1] >= 0x80
    lengths[wide] = [len(_character(each, -1).encode(errors="replace")) for each in near[wide]]
    rows[which, 0] += 1
    rows[which, 2] -= lengths
    return in_order(rows)


def _is_longest(rows: Positions) -> NDArray[np.bool]:
    """Returns which sorted rows are the last of those with their form and start."""
    order = np.lexsort((rows[:, 0], rows[:, 1]))
    longest = np.ones(len(rows), bool)
    longest[order[:-1]] = (rows[order[:-1], :2] != rows[order[1:], :2]).any(axis=1)
    return longest
