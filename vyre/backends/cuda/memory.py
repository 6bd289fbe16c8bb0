"""Device memory: vyre's own, what another library lends, and what it is lent."""

import weakref
from collections.abc import Callable
from typing import NamedTuple

from cuda.bindings import driver as cu

from vyre.backends.cuda.driver import STREAM, Context, checked
from vyre.backends.protocol import View

ALIGNMENT = 16
"""Kernels load this many bytes at a time."""


class Block:
    """Some bytes of a device. `release` is called, on any thread, once nothing refers to them."""

    __slots__ = ("__weakref__", "address", "size")

    def __init__(self, address: int, size: int, release: Callable[[], object]) -> None:
        self.address, self.size = address, size
        weakref.finalize(self, release).atexit = False


class Unpooled(NamedTuple):
    """A view's memory that is no loan of the pool."""

    buffer: Block


def address_of(view: View) -> int:
    """Where a view starts."""
    return int(view.memory.buffer.address + view.offset)


def create(context: Context, size: int) -> Block | None:
    """None if the device has no room."""
    with context:
        returned = cu.cuMemAlloc(size)
    if returned[0] == cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        return None
    address = int(checked(returned))

    def free() -> None:
        with context:
            cu.cuStreamSynchronize(STREAM)
            cu.cuMemFree(address)

    return Block(address, size, free)


class Fences:
    """Orders vyre's work and other streams', on the device, when memory changes hands."""

    def __init__(self, context: Context) -> None:
        self._context = context
        # Another thread may record one anew before it is waited for. That only waits longer.
        self._ours, self._theirs = context.event(), context.event()

    def borrowed(self, address: int, size: int, owner: object) -> Block:
        """Another library's memory, which `owner` keeps alive. Its next use follows vyre's last."""

        def give_back(_owner: object = owner) -> None:
            with self._context:
                if cu.cuStreamQuery(STREAM)[0]:
                    cu.cuEventRecord(self._ours, STREAM)
                    cu.cuCtxWaitEvent(self._context.handle, self._ours)

        return Block(address, size, give_back)

    def lent(self, view: View, stream: int | None) -> Block:
        """A view for another library's stream. It serves again only after that library's work."""
        if stream not in (None, -1, 0, int(STREAM)):
            with self._context:
                checked(cu.cuEventRecord(self._ours, STREAM))
                checked(cu.cuStreamWaitEvent(cu.CUstream(stream), self._ours, 0))

        def take_back(_view: View = view) -> None:
            with self._context:
                cu.cuCtxRecordEvent(self._context.handle, self._theirs)
                cu.cuStreamWaitEvent(STREAM, self._theirs, 0)

        return Block(address_of(view), view.nbytes, take_back)
