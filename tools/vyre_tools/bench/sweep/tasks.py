"""A task of the sweep, and the seeded data and draws that tasks are made of."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Entry = Callable[..., Callable[[], Any]]
"""Takes a library's module and the operands, and returns the call to time."""


class Task(NamedTuple):
    """One piece of work, and how each library does it."""

    kind: str
    label: str
    dtype: str
    operands: Callable[[], Sequence[NDArray[Any]]]
    entries: Mapping[str, Entry]
    tolerance: float = 1e-4
    """How far a peer's floats may be from vyre's, relative to the greatest of those."""
    terms: int = 0
    """How many multiply-adds a product takes."""


class Draws:
    """The draws for one task. `share` says where its size lies in the range, from 0 to 1."""

    def __init__(self, rng: np.random.Generator, share: float, largest: int) -> None:
        self._rng, self.largest = rng, largest
        self.size = round(largest / 1000 * 1000**share)
        self.widest = round(8192 * math.sqrt(largest / 1e8))

    def between(self, low: float, high: float) -> int:
        """Returns a log-uniform integer."""
        return max(round(low * (max(high, low) / low) ** self._rng.random()), 1)

    def side(self) -> int:
        """Returns an extent of a product."""
        return self.between(1, self.widest)

    def one_of(self, *choices: T) -> T:
        """Returns one of the choices."""
        return choices[self._rng.integers(len(choices))]

    def matrix(self, shortest: int = 1, longest: float = math.inf) -> tuple[int, int]:
        """Returns a shape of about `size` elements, with a log-uniform length of row."""
        columns = self.between(shortest, min(longest, self.size))
        return max(self.size // columns, 1), columns

    def data(self, dtype: str, *shape: int, below: int | None = None) -> Callable[[], NDArray[Any]]:
        """Returns what makes an operand: normal deviates, or integers, perhaps `below` a limit."""
        first, count = int(self._rng.integers(_SPARE)), math.prod(shape)

        def make() -> NDArray[Any]:
            drawn = _drawn("float" in dtype, self.largest + _SPARE)[first : first + count]
            return (drawn if below is None else drawn % below).astype(dtype).reshape(shape)

        return make


_SPARE = 1 << 20


@cache
def _drawn(floats: bool, count: int) -> NDArray[Any]:
    rng = np.random.default_rng(0)
    if floats:
        return rng.standard_normal(count, np.float32)
    return rng.integers(-(2**63), 2**63, count)


def made(*makers: Callable[[], NDArray[Any]]) -> Callable[[], list[NDArray[Any]]]:
    """Returns what makes several operands."""
    return lambda: [make() for make in makers]


def calling(function: Callable[..., Any], *views: Callable[[Any], Any]) -> Entry:
    """Returns the entry that calls `function(module, *operands)`, on views that are not timed."""

    def entry(module: Any, *operands: Any) -> Callable[[], Any]:
        viewed = [view(each) for view, each in zip(views, operands, strict=False)]
        arguments = module, *viewed, *operands[len(views) :]
        return lambda: function(*arguments)

    return entry
