"""NumPy's searchsorted. An x that is out of order gets the steps of a search by halves."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes


def reference(x: Lanes, values: Lanes, right: bool) -> object:
    if np.array_equal(x, np.sort(x), equal_nan=True):
        return np.searchsorted(x, values, "right" if right else "left")
    _, ranks = np.unique(np.concatenate([x, values.ravel()]), return_inverse=True)
    limits, below = ranks[len(x) :] + right, np.zeros(values.size, int)
    for bit in reversed(range(len(x).bit_length())):
        trial = below + (1 << bit)
        passes = (trial <= len(x)) & (ranks[np.minimum(trial, len(x)) - 1] < limits)
        below = np.where(passes, trial, below)
    return below.reshape(values.shape)


def valid(x: Lanes, values: Lanes, right: bool) -> list[Lanes]:
    """Sorts x, and makes every other value one of its elements, starting with the greatest."""
    ordered, found = np.sort(x), values.flatten()
    found[::2] = np.resize(np.concatenate([ordered[-1:], x]), len(found[::2]))
    return [ordered, found.reshape(values.shape)]


def calls(size: int, rng: Generator) -> Calls:
    yield [(size,), shapes.shape_of(size // 2 + 1, rng)], {}
    if size == 1:
        yield [(1 << 16,), (3,)], {}
