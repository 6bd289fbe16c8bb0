"""A step at a time, with contexts by Python's `re`."""

import re
from collections import defaultdict

import numpy as np

from vyre_conform.reference import Lanes
from vyre_conform.witnesses import seeded, soup

FACTS = [rb"\b", rb"(?m)^|(?<=\A\xef\xbb\xbf)", rb"(?m)$|(?=\r\n)", rb"\A", rb"\Z", rb"$"]
PATTERNS = [re.compile(each) for each in FACTS]


def reference(data: Lanes, table: Lanes, runs: Lanes, backward: bool) -> object:
    words, text, rows = (
        defaultdict(int, enumerate(table.tolist())),
        defaultdict(int, enumerate(data.tobytes())),
        [],
    )
    for header, state, at, steps, low, high in runs[: len(runs) // 6 * 6].reshape(-1, 6).tolist():

        def word(index: int, header: int = header) -> int:
            return int(words[(header + index) % 2**32])

        state, farthest = state * (low <= at <= high), 0xFFFFFFFF
        for _ in range(min(steps, 16384)):
            if not state:
                break
            start = max(low, at - 4)
            near = bytes(text[k] for k in range(start, min(high, at + 3)))
            context = sum(
                bool(each.match(near, at - start)) << k for k, each in enumerate(PATTERNS)
            )
            edge = at == (low if backward else high)
            column = word(320 if edge else text[at - backward])
            entry = word(state + word(256 + context * (word(256) != word(319))) + column)
            farthest = at if entry % 2 else farthest
            state, at = 0 if edge else entry // 2, at - 1 if backward else at + 1
        rows.append((state, farthest))
    return rows


def valid(data: Lanes, table: Lanes, runs: Lanes, backward: bool) -> list[Lanes]:
    """A random automaton of 4 columns, 8 kinds of context and 9 states, behind a spare word.

    At one length its first and last contexts are equal, which switches them all off.
    """
    rng, count = seeded(runs), min(len(runs) // 6 + 1, 2000)
    entries = 2 * (321 + 32 * rng.integers(0, 9, 288)) * (rng.random(288) > 0.05) + rng.integers(
        0, 2, 288
    )
    contexts = 4 * np.array([0, *rng.integers(0, 8, 62), 7 * (len(data) != 1536)])
    low = rng.integers(0, len(data) + 1, count)
    high = np.minimum(low + rng.integers(0, 12, count), len(data))
    fields = [
        np.ones(count),
        np.full(count, 321),
        rng.integers(low, high + 1),
        rng.integers(0, 9, count),
        low,
        high,
    ]
    fragments = [*b"a z A Z 0 9 _ @ [ ` { / : \xef\xbb\xbf".split(), b"\n", b"\r\n", b"\r"]
    automaton = [7, *rng.integers(0, 3, 256), *contexts, 3, *entries]
    return [soup(data, fragments), np.array(automaton), np.stack(fields, axis=1)]
