"""Device memory: vyre's own, and memory that is shared with another library."""

import weakref
from collections.abc import Callable
from typing import NamedTuple

from cuda.bindings import driver as cu

from vyre.backends.cuda.driver import STREAM, Context, checked
from vyre.backends.protocol import View
from vyre.interrupts import uninterruptible

ALIGNMENT = 16
"""Kernels load this many bytes at a time."""


class Block:
    """A range of device memory. `release` is called, on any thread, once nothing refers to it."""

    __slots__ = ("__weakref__", "address", "size")

    def __init__(self, address: int, size: int, release: Callable[[], object]) -> None:
        self.address, self.size = address, size
        weakref.finalize(self, release).atexit = False


class Unpooled(NamedTuple):
    """A view's memory that does not come from the pool."""

    buffer: Block


def address_of(view: View) -> int:
    """Returns the device address at which a view starts."""
    return int(view.memory.buffer.address + view.offset)


def create(context: Context, size: int) -> Block | None:
    """Allocates a block, or returns None if the device is out of memory."""
    with context:
        returned = cu.cuMemAlloc(size)
    if returned[0] == cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        return None
    address = int(checked(returned))

    @uninterruptible
    def free() -> None:
        with context:
            cu.cuStreamSynchronize(STREAM)
            cu.cuMemFree(address)

    return Block(address, size, free)


class Fences:
    """Orders vyre's work with that of other streams, on the device, when memory is shared."""

    def __init__(self, context: Context) -> None:
        self._context = context
        # Another thread may record an event again before it is waited for. The wait is then longer.
        self._ours, self._theirs = context.event(), context.event()

    def borrowed(self, address: int, size: int, owner: object) -> Block:
        """Wraps another library's memory, which `owner` keeps alive.

        When the block is released, that library's later work waits for vyre's.
        """

        def give_back(_owner: object = owner) -> None:
            with self._context:
                if cu.cuStreamQuery(STREAM)[0]:
                    cu.cuEventRecord(self._ours, STREAM)
                    cu.cuCtxWaitEvent(self._context.handle, self._ours)

        return Block(address, size, give_back)

    def lent(self, view: View, stream: int | None) -> Block:
        """Wraps a view for another library's stream. vyre reuses it only after that library's
        work.
        """
        if stream not in (None, -1, 0, int(STREAM)):
            with self._context:
                checked(cu.cuEventRecord(self._ours, STREAM))
                checked(cu.cuStreamWaitEvent(cu.CUstream(stream), self._ours, 0))

        def take_back(_view: View = view) -> None:
            with self._context:
                cu.cuCtxRecordEvent(self._context.handle, self._theirs)
                cu.cuStreamWaitEvent(STREAM, self._theirs, 0)

        return Block(address_of(view), view.nbytes, take_back)
