"""Plays a recording: kernel by kernel, or as a CUDA graph once the same addresses come again."""

import ctypes
import struct
import weakref
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import count
from typing import Any

from cuda.bindings import driver as cu

from vyre.backends.cuda.driver import STREAM, Context, DriverError, checked
from vyre.backends.cuda.memory import address_of
from vyre.backends.protocol import View
from vyre.backends.recording import Command, Recording
from vyre.interrupts import uninterruptible
from vyre.ir import Clear

_GRAPHS = 8
"""The most that a recording keeps. Its results mostly take turns in two sets of buffers."""
_SIGHTINGS = 3
"""Making a graph takes as long as several runs, so its addresses must have come this often."""
_DRIVER_VERSION = 12000

_Call = Callable[[], int]


@cache
def _native(name: str) -> Any:
    """Returns a function of the driver. On ready arguments, ctypes is the quickest."""
    status, address, _ = cu.cuGetProcAddress(name.encode(), _DRIVER_VERSION, 0)
    return ctypes.CFUNCTYPE(ctypes.c_int)(int(checked((status, address))))


def _handle(value: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(int(value))


class Player:
    """Every kernel reads its addresses from one table, so a run has only that to fill."""

    def __init__(self, context: Context, recording: Recording, fixed: Sequence[View]) -> None:
        self._context, self._commands, self._fixed = context, recording.commands, fixed
        places = sorted({view[:2] for command in self._commands for view in command.views})
        self._table = (ctypes.c_uint64 * len(places))()
        self._cells = {
            place: ctypes.c_uint64.from_buffer(self._table, 8 * k)
            for place, k in zip(places, count())
        }
        self._variable = [place for place in places if place[0] < recording.variable]
        for slot, offset in places[len(self._variable) :]:
            self._cells[slot, offset].value = address_of(fixed[slot - recording.variable]) + offset
        self._fill = partial(struct.Struct(f"{len(self._variable)}Q").pack_into, self._table, 0)
        self._calls = [self._call(command, STREAM) for command in self._commands]
        self._graphs: dict[tuple[int, ...], list[_Call]] = {}
        self._sightings: dict[tuple[int, ...], int] = {}
        self._push = partial(_native("cuCtxPushCurrent"), _handle(context.handle))
        self._pop = partial(_native("cuCtxPopCurrent"), None)

    def __call__(self, views: list[View]) -> None:
        """Queues the commands."""
        addresses = tuple(
            [views[k][0].buffer.address + views[k][1] + offset for k, offset in self._variable]
        )
        self._push()
        try:
            if (calls := self._graphs.get(addresses)) is None:
                self._fill(*addresses)
                calls = self._calls if len(self._calls) < 2 else self._sighted(addresses)
            for call in calls:
                if status := call():
                    raise DriverError(cu.CUresult(status).name)
        finally:
            self._pop()

    def _call(self, command: Command, stream: Any) -> _Call:
        action, views = command
        cells = [self._cells[view[:2]] for view in views]
        if isinstance(action, Clear):
            nbytes = ctypes.c_size_t(views[0].nbytes)
            return partial(_native("cuMemsetD8Async"), cells[0], 0, nbytes, _handle(stream))
        kernel, uniforms, groups = action
        arguments = [*cells, ctypes.create_string_buffer(uniforms, len(uniforms) + 8)]
        pointers: Any = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        pointers.arguments = arguments
        grid = kernel.grid(groups)
        launch = _native("cuLaunchKernel")
        return partial(launch, _handle(kernel.function), *grid, 0, _handle(stream), pointers, None)

    def _sighted(self, addresses: tuple[int, ...]) -> list[_Call]:
        """Returns the calls of a run that has no graph yet."""
        if len(self._sightings) > _GRAPHS * _GRAPHS:
            self._sightings.clear()
        self._sightings[addresses] = sightings = self._sightings.pop(addresses, 0) + 1
        if sightings < _SIGHTINGS:
            return self._calls
        del self._sightings[addresses]
        if len(self._graphs) >= _GRAPHS:
            del self._graphs[next(iter(self._graphs))]
        self._graphs[addresses] = calls = [self._graph()]
        return calls

    @uninterruptible
    def _graph(self) -> _Call:
        """The default stream cannot be captured, but a graph can be launched in it."""
        stream = checked(cu.cuStreamCreate(cu.CUstream_flags.CU_STREAM_NON_BLOCKING))
        checked(
            cu.cuStreamBeginCapture(stream, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
        )
        statuses = [self._call(command, stream)() for command in self._commands]
        captured = cu.cuStreamEndCapture(stream)
        cu.cuStreamDestroy(stream)
        checked((cu.CUresult(max(statuses)),))
        made = cu.cuGraphInstantiate(graph := checked(captured), 0)
        cu.cuGraphDestroy(graph)
        call = partial(_native("cuGraphLaunch"), _handle(checked(made)), _handle(STREAM))
        weakref.finalize(call, _destroy, self._context, made[-1]).atexit = False
        return call


def _destroy(context: Context, graph: Any) -> None:
    with context:
        cu.cuGraphExecDestroy(graph)
