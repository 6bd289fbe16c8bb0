"""A thread at a time."""

import numpy as np

from vyre_conform.cases import contexts
from vyre_conform.cases.contexts import EDGE, Word
from vyre_conform.cases.witnesses import seeded, soup
from vyre_conform.reference import Lanes

DECISIVE, MAX_WORK, MAX_EDGES = 1 << 18, 2048, 2048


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
    reader = contexts.Reader(data, table, 0, backward, utf8)
    fields = runs[: len(runs) // 5 * 5].reshape(-1, 5).tolist()
    reached, following = [], list[int]()
    given = len(threads) // max(len(fields), 1)
    for number, (header, at, steps, low, high) in enumerate(fields):
        word = reader.automaton(header)
        states = [*threads[number * given :][: min(given, width)].tolist(), 0]
        states = states[: states.index(0) * (low <= at <= high)]
        taken, farthest, work, flags = 0, 0xFFFFFFFF, 0, 0
        while states and taken < steps and work < MAX_WORK:
            seen = reader.sight(word, at, low, high)
            flags |= 4 * seen.met_character
            if not seen.inside:
                symbol = seen.byte if seen.character is None else seen.character
                later, matched, spent = step(word, states, symbol, seen.context, width)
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
    starts = contexts.RANGE_STARTS
    ranges = np.stack([starts, rng.integers(2 * 257, 2 * 288, len(starts))], axis=1)
    automaton = [7, len(starts), sets[-1] + 9, *bounds, *body.ravel(), *members, *ranges.ravel()]
    low = rng.integers(0, size + 1, count)
    high = np.minimum(low + rng.integers(0, 12, count), size)
    columns = [np.ones(count), rng.integers(low, high + 1), rng.integers(0, 9, count), low, high]
    fields, states = np.stack(columns, axis=1), rng.integers(0, 14, (count, 3))
    fields[0], states[0] = (1, size // 2, size, 0, size), (13, 0, 0)
    return [soup(data, contexts.UTF8_FRAGMENTS), np.array(automaton), fields, states]
