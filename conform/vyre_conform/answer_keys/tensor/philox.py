"""NumPy's Philox, whose counter is longer, and so is started again where this one wraps."""

import numpy as np

from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes


def reference(key: Lanes, counter: Lanes, count: int) -> object:
    start = counter.item()
    before = min(count, (1 << 64) - 1 - start)
    runs = ((start, before), ((1 << 256) - 1, count - before))
    return np.concatenate(
        [np.random.Philox(key=key, counter=at).random_raw(4 * n) for at, n in runs]
    )


def calls(size: int, _: Generator) -> Calls:
    yield [(2,), ()], {"count": size // 4 + size % 2}
