"""A thread at a time, with contexts by Python's `re` and characters by its UTF-8 codec."""

import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from vyre_conform.answer_keys.match import dfa_extend
from vyre_conform.cases.witnesses import seeded, soup
from vyre_conform.reference import Lanes

FACTS = [*dfa_extend.PATTERNS, *map(re.compile, [rb"\A", rb"(?m)^", rb"(?m)$"])]
EDGE, DECISIVE, MAX_WORK, MAX_EDGES = 256, 1 << 18, 2048, 2048
Word = Callable[[int], int]


def sight(word: Word, near: bytes, at: int, backward: bool, utf8: bool) -> tuple[int, int, bool]:
    """The symbol at a position, or -1 inside a character; the context; whether one is there."""
    context = sum(bool(each.match(near, at)) << k for k, each in enumerate(FACTS))
    sides = near[:at][-1:], near[at:][:1]
    symbol = (*sides[not backward], EDGE)[0]
    inside, *points = dfa_extend.characters(near, at) if utf8 else (False, 0, 0)
    if inside or not any(points):
        return -1 if inside else symbol, context, inside
    values = [range_of(word, point) for point in points]
    is_word = [
        value % 2 if point else bool(re.match(rb"\w", byte))
        for point, value, byte in zip(points, values, sides, strict=True)
    ]
    context = context & ~1 | (is_word[0] != is_word[1]) | 8 * (near[:at] == dfa_extend.BOM)
    return values[not backward] // 2 if points[not backward] else symbol, context, True


def range_of(word: Word, point: int) -> int:
    """By halving, which also says what ranges that do not rise give."""
    count, place = word(0), word(1)
    for _ in range(16):
        if word(place + count // 2 * 2) <= point:
            place += count // 2 * 2
        count -= count // 2
    return word(place + 1)


def step(
    word: Word, states: list[int], symbol: int, context: int, width: int
) -> tuple[list[int], bool, int]:
    """The next threads, whether one matched, and the work."""
    later, matched, work = list[int](), False, 0
    for state in states:
        edges = min(max(word(state + 1) - word(state), 0) // 3, MAX_EDGES)
        work += 1 + edges
        for edge in range(word(state), word(state) + 3 * edges, 3):
            symbols, target, guard = map(word, range(edge, edge + 3))
            has_symbol = word(symbols + symbol // 32) >> symbol % 32 & 1
            if not has_symbol or guard % 512 & ~context or guard >> 9 & context:
                continue
            matched |= not target
            if target and symbol != EDGE:
                work += len(later) if guard & DECISIVE else 0
                later += [] if guard & DECISIVE and target in later else [target]
            if len(later) > width or (not target and guard & DECISIVE):
                return later, matched, work
    return later, matched, work


def reference(
    data: Lanes,
    table: Lanes,
    runs: Lanes,
    threads: Lanes,
    width: int,
    resumed: int,
    backward: bool,
    utf8: bool,
) -> object:
    words, text = (defaultdict(int, enumerate(each)) for each in (table.tolist(), data.tobytes()))
    fields = runs[: len(runs) // 5 * 5].reshape(-1, 5).tolist()
    reached, following = [], list[int]()
    given = len(threads) // max(len(fields), 1)
    for number, (header, at, steps, low, high) in enumerate(fields):

        def word(index: int, header: int = header) -> int:
            return int(words[(header + index) % 2**32])

        states = [*threads[number * given :][: min(given, width)].tolist(), 0]
        states = states[: states.index(0) * (low <= at <= high)]
        taken, farthest, work, flags = 0, 0xFFFFFFFF, 0, 0
        while states and taken < steps and work < MAX_WORK:
            start = max(low, at - 4)
            near = bytes(text[k] for k in range(start, min(high, at + 4)))
            symbol, context, met = sight(word, near, at - start, backward, utf8)
            flags |= 4 * met
            if symbol >= 0:
                later, matched, spent = step(word, states, symbol, context, width)
                farthest = at if matched else farthest
                if len(later) > width:
                    flags |= 2
                    break
                states, work = later, work + spent
            elif not (taken or resumed):
                states = []
            taken, work, at = taken + 1, work + 1, at - 1 if backward else at + 1
        reached.append((taken, farthest, flags | bool(states)))
        following += states + [0] * (width - len(states))
    return np.array(reached, np.uint32), np.array(following, np.uint32)


def valid(data: Lanes, table: Lanes, runs: Lanes, threads: Lanes, **_: int) -> list[Lanes]:
    """A random automaton of 12 states and 6 sets, behind a spare word, on hard cases of UTF-8.

    Its last state only loops, by two edges, so that the first run, which starts there with a long
    text before it, can reach the limit on work.
    """
    rng, count, size = seeded(runs), min(len(runs) // 5 + 1, 300), len(data)
    bounds = 15 + 3 * np.cumsum([0, *rng.integers(0, 6, 11), 2])
    edges, sets = (bounds[-1] - 15) // 3, bounds[-1] + 9 * np.arange(6)
    guards = (1 << rng.integers(0, 18, edges)) * (rng.random(edges) < 0.4)
    guards += DECISIVE * rng.integers(0, 2, edges)
    targets = rng.integers(2, 13, edges) * (rng.random(edges) < 0.7)
    body = np.stack([rng.choice(sets, edges), targets, guards], axis=1)
    body[-2:] = sets[0], 13, DECISIVE
    members = [2**32 - 1] * 9 + np.bitwise_or(*rng.integers(0, 2**32, (2, 45))).tolist()
    starts = sorted({0, *dfa_extend.CHARACTERS, *(point + 1 for point in dfa_extend.CHARACTERS)})
    ranges = np.stack([starts, rng.integers(2 * 257, 2 * 288, len(starts))], axis=1)
    automaton = [7, len(starts), sets[-1] + 9, *bounds, *body.ravel(), *members, *ranges.ravel()]
    low = rng.integers(0, size + 1, count)
    high = np.minimum(low + rng.integers(0, 12, count), size)
    columns = [np.ones(count), rng.integers(low, high + 1), rng.integers(0, 9, count), low, high]
    fields, states = np.stack(columns, axis=1), rng.integers(0, 14, (count, 3))
    fields[0], states[0] = (1, size // 2, size, 0, size), (13, 0, 0)
    fragments = [*b"a z A Z 0 9 _ @ [ ` { / : \xef\xbb\xbf".split(), b"\n", b"\r\n", b"\r"]
    fragments += [chr(point).encode() for point in dfa_extend.CHARACTERS]
    fragments += map(bytes.fromhex, dfa_extend.NOT_CHARACTERS.split())
    return [soup(data, fragments), np.array(automaton), fields, states]
