"""A byte at a time."""

from collections import defaultdict

import numpy as np

from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Lanes, Refused


def reference(data: Lanes, table: Lanes, max_rows: int) -> object:
    word, state, rows = defaultdict(int, enumerate(table.tolist())), 256, []
    for end, byte in enumerate(data.tobytes(), 1):
        matches, state = divmod(word[(state + word[byte]) % 2**32], 2**31)
        place = word[state]
        for k in range(min(word[place], len(table)) if matches and place else 0):
            pattern, length = (word[(place + 2 * k + j) % 2**32] for j in (1, 2))
            rows.append((pattern, end - length, end))
        if len(rows) > max_rows:
            return Refused(0)
    return rows


def valid(data: Lanes, table: Lanes, max_rows: int) -> list[Lanes]:
    """Eight states. All columns but a rare one permute them, so that a wrong guess lasts."""
    rng, lists = seeded(table), [1, 7, 2, 3, 0, 1, 5, 9, 4, 1]
    columns = rng.choice([1, 2, 3, 4], 256, p=[0.33, 0.33, 0.33, 0.01])
    following = np.stack([*(rng.permutation(8) for _ in range(3)), rng.integers(0, 2, 8)], axis=1)
    entries = 256 + 5 * following + (following > 5) * 2**31
    rows = np.column_stack([296 + 3 * (np.arange(8) % 2), entries])
    return [rng.integers(0, 256, len(data)), np.concatenate([columns, rows.ravel(), lists])]
