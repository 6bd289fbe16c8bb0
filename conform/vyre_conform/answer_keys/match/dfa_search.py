"""A byte at a time, and a chunk at a time."""

from collections import defaultdict

import numpy as np

from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Lanes, Refused


def reference(
    data: Lanes,
    table: Lanes,
    blocks: int,
    lead: int,
    stop: int,
    origin: int,
    max_rows: int,
    backward: bool,
) -> object:
    word, text, rows = defaultdict(int, enumerate(table.tolist())), data.tobytes(), []
    for first in range(0, len(text), 16 * blocks):
        own, state, found = range(first, min(first + 16 * blocks, len(text))), 256, []
        ahead = range(max(first - 16 * lead, 0), own.stop)
        back = range(first, min(own.stop + 16 * lead, len(text)))[::-1]
        for at in back if backward else ahead:
            matches, state = divmod(word[(state + word[text[at]]) % 2**32], 2**31)
            place = word[state] if matches and at in own and at < stop else 0
            for k in range(min(word[place], len(table)) if place else 0):
                pattern, length = (word[(place + 2 * k + j) % 2**32] for j in (1, 2))
                start = origin + (at if backward else at + 1 - length)
                found.append((pattern, start % 2**64, (start + length) % 2**64))
        rows += found[::-1] if backward else found
        if len(rows) > max_rows:
            return Refused(0)
    return np.array(rows, np.uint64).view(np.int64)


def valid(data: Lanes, table: Lanes, **_: int) -> list[Lanes]:
    """Eight states. All columns but a rare one permute them, so that where a chunk starts shows.

    In half of the tables only that rare column leads to a match, so that chunks have few.
    """
    rng, lists = seeded(table), [1, 7, 2, 3, 0, 1, 5, 9, 4, 1]
    columns = rng.choice([1, 2, 3, 4], 256, p=[0.33, 0.33, 0.33, 0.01])
    following = np.stack([*(rng.permutation(8) for _ in range(3)), rng.integers(0, 2, 8)], axis=1)
    matches = following > 5 if rng.integers(2) else np.arange(4) == 3
    rows = np.column_stack([296 + 3 * (np.arange(8) % 2), 256 + 5 * following + matches * 2**31])
    return [rng.integers(0, 256, len(data)), np.concatenate([columns, rows.ravel(), lists])]
