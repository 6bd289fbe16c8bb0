"""A pool of reusable device buffers.

A device runs its work in order, so a buffer can be reused as soon as its owner is gone. Buffers are
dropped and never destroyed: the backend frees one once no queued work needs it.
"""

import weakref
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from operator import itemgetter, mul
from typing import Any

import numpy as np

from vyre.errors import out_of_memory

_SMALLEST = 256
_MAX_IDLE_BUFFERS = 512


class Allocation:
    """A buffer taken from the pool, with the backend's ticket for the launch that last wrote it."""

    buffer: Any
    ticket: Any = None
    token: object
    """What the pool watches. The cycle collector does not track it, and so does not report it gone
    while a finalizer can still read the buffer.
    """


class _Loan(weakref.ref[object]):
    """Keeps a buffer for the pool, to which it returns when its Allocation is gone."""

    __slots__ = ("buffer",)
    __hash__, __eq__ = object.__hash__, object.__eq__
    buffer: Any


def _size_class(largest: int, nbytes: int) -> int:
    step = max(1 << max(nbytes.bit_length() - 4, 0), _SMALLEST)
    return min(max(-(-nbytes // step), 1) * step, largest)


class Pool:
    """Keeps about `capacity` bytes of idle buffers, in sizes that are an eighth apart."""

    def __init__(
        self,
        create: Callable[[int], Any],
        largest: int,
        capacity: int,
        forget: Callable[[], None] = lambda: None,
        release: Callable[[], None] = lambda: None,
    ) -> None:
        """`create` returns a buffer, or None if the device refuses.

        `forget` makes the backend let go of the shared buffers. `release` does so for dropped ones,
        and waits until they are freed.
        """
        self._create, self._capacity = create, capacity
        self._forget, self._release = forget, release
        self.size_class = lru_cache(4096)(partial(_size_class, largest))
        """Returns the size of the buffers that hold so many bytes."""
        self._loans: set[_Loan] = set()
        self._idle = defaultdict[int, list[_Loan]](list)
        self._shared: dict[tuple[int, int], Allocation] = {}

    def take(self, nbytes: int) -> Allocation:
        """Returns a buffer of at least this size. It is never empty, since that cannot be bound."""
        if idle := self._idle[size := self.size_class(nbytes)]:
            self._loans.remove(loan := idle.pop())
            buffer = loan.buffer
        else:
            self.collect()
            buffer = self.create(size)
        allocation = Allocation()
        allocation.buffer, allocation.token = buffer, np.empty(0)
        # The callback runs on any thread at any time. It is no Python, so Ctrl-C cannot stop it.
        loan = _Loan(allocation.token, idle.append)
        loan.buffer = buffer
        self._loans.add(loan)
        return allocation

    def shared(self, size: int, number: int) -> Allocation:
        """Returns one of the buffers of a size that are only ever scratch, and so count as idle."""
        if (size, number) not in self._shared:
            allocation = self.take(size)
            self._shared[size, number] = allocation
        return self._shared[size, number]

    def collect(self) -> None:
        """Frees all the idle buffers, if they are too many."""
        counts = [*map(len, self._idle.values())]
        nbytes = sum(map(mul, self._idle, counts)) + sum(map(itemgetter(0), self._shared))
        if nbytes > self._capacity or sum(counts) + len(self._shared) > _MAX_IDLE_BUFFERS:
            self._empty()

    def _empty(self) -> None:
        self._shared.clear()
        self._forget()
        for idle in self._idle.values():
            while idle:
                self._loans.remove(idle.pop())
        self._release()

    def create(self, size: int) -> Any:
        """Returns a new buffer, freeing the idle ones first if the device is out of memory."""
        if (buffer := self._create(size)) is None:
            self._empty()
            buffer = self._create(size)
        if buffer is None:
            raise out_of_memory(f"the device refused {size:,} bytes, or is lost")
        return buffer
