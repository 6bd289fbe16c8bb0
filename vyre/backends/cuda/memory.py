"""Device memory: vyre's own, and memory that is shared with another library."""

import weakref
from functools import partial
from typing import NamedTuple

from cuda.bindings import driver as cu

from vyre.backends.cuda import disposal
from vyre.backends.cuda.driver import STREAM, Context, checked, is_captured, is_idle
from vyre.backends.protocol import View
from vyre.errors import CannotExchange

ALIGNMENT = 16
"""Kernels load this many bytes at a time."""
_CONTEXT_EVENTS = 12050
"""The first driver in which an event can order a whole context's streams."""
_NO_STREAM = -1


class Block:
    """A range of device memory."""

    __slots__ = ("__weakref__", "address", "size")

    def __init__(self, address: int, size: int) -> None:
        self.address, self.size = address, size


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
    block = Block(int(checked(returned)), size)
    disposal.when_gone(block, context, _free, block.address)
    return block


def _free(address: int) -> None:
    cu.cuStreamSynchronize(STREAM)
    cu.cuMemFree(address)


class Fences:
    """Orders vyre's work with that of other streams, on the device, when memory is shared."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._has_context_events = checked(cu.cuDriverGetVersion()) >= _CONTEXT_EVENTS
        # Another thread may record an event again before it is waited for. The wait is then longer.
        self._ours, self._theirs = context.event(), context.event()
        for event in (self._ours, self._theirs):
            disposal.when_gone(self, context, cu.cuEventDestroy, event)

    def borrowed(self, address: int, size: int, owner: object) -> Block:
        """Wraps another library's memory, which `owner` keeps alive until vyre has read it."""
        block = Block(address, size)
        weakref.finalize(block, self._dropped, owner).atexit = False
        return block

    def _dropped(self, owner: object) -> None:
        """Lets go of the owner at once if vyre has no work left, so that its memory is not held."""
        with self._context:
            if not is_idle():
                disposal.defer(self._context, partial(self._give_back, owner))

    def _give_back(self, _owner: object) -> None:
        """Makes the later work of every stream wait for vyre's."""
        if not self._has_context_events:
            cu.cuStreamSynchronize(STREAM)
        elif cu.cuStreamQuery(STREAM)[0]:
            cu.cuEventRecord(self._ours, STREAM)
            cu.cuCtxWaitEvent(self._context.handle, self._ours)

    def require_uncaptured(self, stream: int | None) -> None:
        """Raises if a consumer's stream is being captured, since a graph would lack vyre's work."""
        named = STREAM if stream in (None, _NO_STREAM) else cu.CUstream(stream)
        with self._context:
            if is_captured(named):
                problem = "an Array cannot be exported to a stream that a graph is capturing"
                raise CannotExchange(problem, "export it before the capture begins")

    def lent(self, view: View, stream: int | None) -> Block:
        """Wraps a view for another library's stream. The pool gets it back after that work."""
        if stream not in (None, _NO_STREAM, int(STREAM)):
            with self._context:
                checked(cu.cuEventRecord(self._ours, STREAM))
                checked(cu.cuStreamWaitEvent(cu.CUstream(stream), self._ours, 0))
        block = Block(address_of(view), view.nbytes)
        disposal.when_gone(block, self._context, self._take_back, view)
        return block

    def _take_back(self, _view: View) -> None:
        """Makes vyre's later work wait for that of every stream."""
        if self._has_context_events:
            cu.cuCtxRecordEvent(self._context.handle, self._theirs)
            cu.cuStreamWaitEvent(STREAM, self._theirs, 0)
        else:
            cu.cuCtxSynchronize()
