"""A pool of reusable device buffers.

A device runs its work in order, so a buffer can be reused as soon as its owner is gone. Buffers are
dropped and never destroyed: the backend frees one once no queued work needs it.
"""

import weakref
from collections import deque
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from vyre.errors import out_of_memory

_SMALLEST = 256
_MAX_IDLE_BUFFERS = 512


class Allocation:
    """A buffer taken from the pool, with the backend's ticket for the launch that last wrote it."""

    __slots__ = ("__weakref__", "buffer", "ticket")

    def __init__(self, buffer: Any) -> None:
        self.buffer = buffer
        self.ticket: Any = None


class _Loan(weakref.ref[Allocation]):
    """Keeps a buffer for the pool, to which it returns when its Allocation is gone."""

    __slots__ = ("buffer",)
    buffer: Any


@lru_cache(4096)
def _size_class(nbytes: int, largest: int) -> int:
    step = max(1 << max(nbytes.bit_length() - 4, 0), _SMALLEST)
    return min(max(-(-nbytes // step), 1) * step, largest)


class Pool:
    """Keeps up to `capacity` bytes of idle buffers, in sizes that are an eighth apart."""

    def __init__(
        self, create: Callable[[int], Any], largest: int, capacity: int, release: Callable[[], None]
    ) -> None:
        """`create` returns a buffer that has a `size`, or None if the device refuses.

        `release` makes the backend forget dropped buffers, and waits until they are freed.
        """
        self._create, self._largest, self._capacity = create, largest, capacity
        self._release = release
        self._returned: deque[Any] = deque()
        self._on_loan: set[_Loan] = set()
        self._idle: dict[int, list[Any]] = {}
        self._idle_count = self._idle_bytes = 0

    def take(self, nbytes: int) -> Allocation:
        """Returns a buffer of at least this size. It is never empty, since that cannot be bound."""
        size = _size_class(nbytes, self._largest)
        if self._returned:
            self.collect()
        if self._idle.get(size):
            buffer = self._idle[size].pop()
            self._count(buffer, -1)
        else:
            buffer = self.create(size)
        allocation = Allocation(buffer)
        # The callback runs on any thread at any time. It is no Python, so Ctrl-C cannot stop it.
        loan = _Loan(allocation, self._returned.append)
        loan.buffer = buffer
        self._on_loan.add(loan)
        return allocation

    def collect(self) -> None:
        """Reclaims the buffers whose owners are gone. If too many are idle, it frees them all."""
        while self._returned:
            loan = self._returned.popleft()
            self._on_loan.remove(loan)
            buffer = loan.buffer
            self._idle.setdefault(buffer.size, []).append(buffer)
            self._count(buffer, +1)
        if self._idle_bytes > self._capacity or self._idle_count > _MAX_IDLE_BUFFERS:
            self._empty()

    def _count(self, buffer: Any, change: int) -> None:
        self._idle_count += change
        self._idle_bytes += change * buffer.size

    def _empty(self) -> None:
        self._idle.clear()
        self._idle_count = self._idle_bytes = 0
        self._release()

    def create(self, size: int) -> Any:
        """Returns a new buffer, freeing the idle ones first if the device is out of memory."""
        if (buffer := self._create(size)) is None:
            self._empty()
            buffer = self._create(size)
        if buffer is None:
            raise out_of_memory(f"the device refused {size:,} bytes, or is lost")
        return buffer
