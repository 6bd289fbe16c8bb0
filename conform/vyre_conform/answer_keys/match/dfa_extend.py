"""A step at a time."""

import numpy as np

from vyre_conform.cases import contexts
from vyre_conform.cases.witnesses import seeded, soup
from vyre_conform.reference import Lanes


def reference(data: Lanes, table: Lanes, runs: Lanes, backward: bool, utf8: bool) -> object:
    reader, rows = contexts.Reader(data, table, 322, backward, utf8), []
    for header, state, at, steps, low, high in runs[: len(runs) // 6 * 6].reshape(-1, 6).tolist():
        word = reader.automaton(header)
        state, farthest, met = state * (low <= at <= high), 0xFFFFFFFF, False
        for _ in range(min(steps, 16384)):
            if not state:
                break
            seen = reader.sight(word, at, low, high)
            edge, met = seen.byte == contexts.EDGE, met or seen.met_character
            column = word(321 if seen.inside else 320 if edge else seen.byte)
            column = column if seen.character is None else seen.character
            entry = word(state + word(256 + seen.context % 64 * (word(256) != word(319))) + column)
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
    offsets = 4 * np.array([0, *rng.integers(0, 8, 62), 7 * (len(data) != 1536)])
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
    fragments = contexts.UTF8_FRAGMENTS if utf8 else contexts.FRAGMENTS
    automaton = [7, *rng.integers(0, 3, 256), *offsets, 3, *entries]
    if utf8:
        starts = contexts.RANGE_STARTS
        ranges = np.stack([starts, rng.integers(0, 8, len(starts))], axis=1)
        # Before the table every word is 0, so a small table can end the longest list of ranges.
        before = 65_536 - len(starts) if len(data) in (1537, 4095) else 0
        place = (first + len(entries) - 2 * before) % 2**32
        automaton[322:322] = [2, before + len(starts), place]
        automaton += ranges.ravel().tolist()
    return [soup(data, fragments), np.array(automaton), np.stack(fields, axis=1)]
