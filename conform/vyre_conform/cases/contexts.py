"""What an automaton sees: contexts by Python's `re`, and characters by its UTF-8 codec."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from vyre_conform.reference import Lanes

Word = Callable[[int], int]
"""Reads a word of one automaton."""

BOM = b"\xef\xbb\xbf"
FACTS = [
    re.compile(each)
    for each in (
        *(rb"\b", rb"(?m)^|(?<=\A\xef\xbb\xbf)", rb"(?m)$|(?=\r\n)", rb"\A", rb"\Z", rb"$"),
        *(rb"\A", rb"(?m)^", rb"(?m)$"),
    )
]
EDGE = 256
CHARACTERS = [0x80, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF, 0xE9, 0x20AC, 0x1F600]
NOT_CHARACTERS = (
    "c1bf e09fbf eda080 edbfbf f08fbfbf f4908080 f888808080 f884808080 80 c3 e282 f09f98"
)
RANGE_STARTS = sorted({0, *CHARACTERS, *(point + 1 for point in CHARACTERS)})
FRAGMENTS = [*b"a z A Z 0 9 _ @ [ ` { / :".split(), BOM, b"\n", b"\r\n", b"\r"]
"""The pieces of a text that has every context."""
UTF8_FRAGMENTS = [
    *FRAGMENTS,
    *(chr(point).encode() for point in CHARACTERS),
    *map(bytes.fromhex, NOT_CHARACTERS.split()),
]


class Sight(NamedTuple):
    """What lies ahead of a run, in its direction."""

    byte: int
    """The next byte, or EDGE."""
    character: int | None
    """The class of the character of several bytes that comes next, if one does."""
    context: int
    inside: bool
    met_character: bool


class Reader:
    """The data and the table of one call. `ranges` is where an automaton says how many it has."""

    def __init__(self, data: Lanes, table: Lanes, ranges: int, backward: bool, utf8: bool) -> None:
        self._text = defaultdict(int, enumerate(data.tobytes()))
        self._words = defaultdict(int, enumerate(table.tolist()))
        self._ranges, self._backward, self._utf8 = ranges, backward, utf8

    def automaton(self, header: int) -> Word:
        """Returns the automaton at a position in the table."""
        return lambda index: int(self._words[(header + index) % 2**32])

    def sight(self, word: Word, position: int, low: int, high: int) -> Sight:
        """Returns what is ahead of a position, in the text from `low` to `high`."""
        start = max(low, position - 4)
        near = bytes(self._text[k] for k in range(start, min(high, position + 4)))
        at, ahead = position - start, not self._backward
        context = sum(bool(each.match(near, at)) << k for k, each in enumerate(FACTS))
        sides = near[:at][-1:], near[at:][:1]
        byte = (*sides[ahead], EDGE)[0]
        inside, *points = characters(near, at) if self._utf8 else (False, 0, 0)
        if inside or not any(points):
            return Sight(byte, None, 0 if inside else context, inside, inside)
        values = [self._range_of(word, point) for point in points]
        is_word = [
            value % 2 if point else bool(re.match(rb"\w", side))
            for point, value, side in zip(points, values, sides, strict=True)
        ]
        context = context & ~1 | (is_word[0] != is_word[1]) | 8 * (near[:at] == BOM)
        return Sight(byte, values[ahead] // 2 if points[ahead] else None, context, False, True)

    def _range_of(self, word: Word, point: int) -> int:
        """By halving, which also says what ranges that do not rise give."""
        count, place = word(self._ranges), word(self._ranges + 1)
        for _ in range(16):
            if word(place + count // 2 * 2) <= point:
                place += count // 2 * 2
            count -= count // 2
        return word(place + 1)


def characters(near: bytes, at: int) -> tuple[bool, int, int]:
    """Whether `at` is inside a character of several bytes, and those that end and start there."""
    inside, behind, ahead, start = False, 0, 0, 0
    for character in near.decode(errors="surrogateescape"):
        end = start + len(character.encode(errors="surrogateescape"))
        if end - start > 1:
            inside |= start < at < end
            behind = ord(character) if end == at else behind
            ahead = ord(character) if start == at else ahead
        start = end
    return inside, behind, ahead
