"""NumPy's cumsum; for floats, exact arithmetic, or the tree of blocks on all prefixes at once."""

import numpy as np
from numpy.typing import DTypeLike

from vyre_conform.cases.witnesses import seeded
from vyre_conform.floats import canonical, exact_prefix_sums, is_float
from vyre_conform.reference import Lanes


def reference(x: Lanes, exclusive: bool, dtype: DTypeLike, exact: bool) -> object:
    if not is_float(x.dtype):
        sums = np.cumsum(np.insert(x, 0, 0), dtype=dtype)
    elif exact or not x.dtype == dtype == np.float32:
        sums = canonical(exact_prefix_sums(x, dtype))
    else:
        sums = _by_blocks(x)
    return sums[:-1] if exclusive else sums[1:]


def _by_blocks(x: Lanes) -> Lanes:
    levels, lengths = [x], np.arange(len(x) + 1)
    while len(last := levels[-1]) > 1:
        levels.append(last[:-1:2] + last[1::2])
    sums = np.zeros(len(lengths), x.dtype)
    for digit in reversed(range(len(levels))):
        has = lengths >> digit & 1 == 1
        blocks = levels[digit][(lengths[has] >> digit) - 1]
        sums[has] = np.where(lengths[has] >> digit == 1, blocks, sums[has] + blocks)
    return canonical(sums)


def valid(x: Lanes, exclusive: bool, dtype: DTypeLike, exact: bool) -> list[Lanes] | None:
    """Floats of a size at which every order of addition rounds in its own way."""
    return [seeded(x).normal(size=len(x))] if is_float(x.dtype) else None
