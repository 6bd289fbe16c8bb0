"""A step at a time, with contexts by Python's `re` and characters by its UTF-8 codec."""

import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from vyre_conform.cases.witnesses import seeded, soup
from vyre_conform.reference import Lanes

FACTS = [rb"\b", rb"(?m)^|(?<=\A\xef\xbb\xbf)", rb"(?m)$|(?=\r\n)", rb"\A", rb"\Z", rb"$"]
PATTERNS = [re.compile(each) for each in FACTS]
BOM = b"\xef\xbb\xbf"
CHARACTERS = [0x80, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF, 0xE9, 0x20AC, 0x1F600]
NOT_CHARACTERS = (
    "c1bf e09fbf eda080 edbfbf f08fbfbf f4908080 f888808080 f884808080 80 c3 e282 f09f98"
)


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


def range_of(word: Callable[[int], int], point: int) -> int:
    """By halving, which also says what ranges that do not rise give."""
    place, count = word(323), word(322)
    for _ in range(16):
        if word(place + count // 2 * 2) <= point:
            place += count // 2 * 2
        count -= count // 2
    return word(place + 1)


def reference(data: Lanes, table: Lanes, runs: Lanes, backward: bool, utf8: bool) -> object:
    words, text, rows = (
        defaultdict(int, enumerate(table.tolist())),
        defaultdict(int, enumerate(data.tobytes())),
        [],
    )
    for header, state, at, steps, low, high in runs[: len(runs) // 6 * 6].reshape(-1, 6).tolist():

        def word(index: int, header: int = header) -> int:
            return int(words[(header + index) % 2**32])

        state, farthest, met = state * (low <= at <= high), 0xFFFFFFFF, False
        for _ in range(min(steps, 16384)):
            if not state:
                break
            start = max(low, at - 4)
            near = bytes(text[k] for k in range(start, min(high, at + 4)))
            context = sum(
                bool(each.match(near, at - start)) << k for k, each in enumerate(PATTERNS)
            )
            edge = at == (low if backward else high)
            column = word(320 if edge else text[at - backward])
            inside, behind, ahead = characters(near, at - start) if utf8 else (False, 0, 0)
            if inside:
                context, column, met = 0, word(321), True
            elif behind or ahead:
                sides = near[: at - start][-1:], near[at - start :][:1]
                is_word = [
                    range_of(word, point) % 2 if point else bool(re.match(rb"\w", byte))
                    for point, byte in zip((behind, ahead), sides, strict=True)
                ]
                context = (
                    context & ~1 | (is_word[0] != is_word[1]) | 8 * (near[: at - start] == BOM)
                )
                point, met = behind if backward else ahead, True
                column = range_of(word, point) // 2 if point else column
            entry = word(state + word(256 + context * (word(256) != word(319))) + column)
            farthest = at if entry % 2 else farthest
            state, at = 0 if edge else entry // 2, at - 1 if backward else at + 1
        rows.append((state | met << 31, farthest))
    return rows


def valid(data: Lanes, table: Lanes, runs: Lanes, backward: bool, utf8: bool) -> list[Lanes]:
    """A random automaton of 4 columns, 8 kinds of context and 9 states, behind a spare word.

    At one length its first and last contexts are equal, which switches them all off. With `utf8`
    it has ranges that start at and after the characters of the data, and at two lengths the most.
    """
    rng, count = seeded(runs), min(len(runs) // 6 + 1, 2000)
    first = 324 if utf8 else 321
    entries = 2 * (first + 32 * rng.integers(0, 9, 288)) * (rng.random(288) > 0.05) + rng.integers(
        0, 2, 288
    )
    contexts = 4 * np.array([0, *rng.integers(0, 8, 62), 7 * (len(data) != 1536)])
    low = rng.integers(0, len(data) + 1, count)
    high = np.minimum(low + rng.integers(0, 12, count), len(data))
    fields = [
        np.ones(count),
        np.full(count, first),
        rng.integers(low, high + 1),
        rng.integers(0, 9, count),
        low,
        high,
    ]
    fragments = [*b"a z A Z 0 9 _ @ [ ` { / : \xef\xbb\xbf".split(), b"\n", b"\r\n", b"\r"]
    automaton = [7, *rng.integers(0, 3, 256), *contexts, 3, *entries]
    if utf8:
        fragments += [chr(point).encode() for point in CHARACTERS]
        fragments += map(bytes.fromhex, NOT_CHARACTERS.split())
        starts = {0, *CHARACTERS, *(point + 1 for point in CHARACTERS)}
        ranges = np.stack([sorted(starts), rng.integers(0, 8, len(starts))], axis=1)
        # Before the table every word is 0, so a small table can end the longest list of ranges.
        before = 65_536 - len(starts) if len(data) in (1537, 4095) else 0
        place = (first + len(entries) - 2 * before) % 2**32
        automaton[322:322] = [2, before + len(starts), place]
        automaton += ranges.ravel().tolist()
    return [soup(data, fragments), np.array(automaton), np.stack(fields, axis=1)]
