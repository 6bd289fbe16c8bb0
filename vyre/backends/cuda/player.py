"""Plays a recording: kernel by kernel, or as a CUDA graph once the same addresses come again."""

import ctypes
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from cuda.bindings import driver as cu

from vyre.backends.cuda import disposal
from vyre.backends.cuda.driver import STREAM, Context, DriverError, checked, native
from vyre.backends.cuda.memory import address_of
from vyre.backends.protocol import View
from vyre.backends.recording import Command, Recording
from vyre.interrupts import uninterruptible
from vyre.ir import Clear

_GRAPHS = 8
"""The most that a recording keeps. Its results mostly take turns in two sets of buffers."""
_SIGHTINGS = 3
"""Making a graph takes as long as several runs, so its addresses must have come this often."""
_SIGHTED = 64
"""The most sets of addresses that are counted at once."""

_Call = Callable[[], int]
"""Calls the driver, and returns its status."""


def _handle(value: Any) -> Any:
    return ctypes.c_void_p.from_param(int(value))


class Player:
    """Every kernel reads its addresses from one table, so a run has only that to fill."""

    def __init__(self, context: Context, recording: Recording, fixed: Sequence[View]) -> None:
        self._context, self._commands, self._fixed = context, recording.commands, fixed
        places = sorted({view[:2] for command in self._commands for view in command.views})
        table = bytearray(8 * len(places))
        self._cells = {
            place: ctypes.c_uint64.from_buffer(table, 8 * k) for k, place in enumerate(places)
        }
        self._variable = [(k, *x) for k, x in enumerate(places) if x[0] < recording.variable]
        for slot, offset in places[len(self._variable) :]:
            self._cells[slot, offset].value = address_of(fixed[slot - recording.variable]) + offset
        self._addresses = memoryview(table).cast("Q")[: len(self._variable)]
        calls = [*map(self._call, self._commands)]
        self._one_by_one = calls[0] if len(calls) == 1 else partial(_first_failure, calls)
        self._wants_graphs = len(calls) > 1
        self._graphs: dict[bytes, _Call] = {}
        self._sightings: dict[bytes, int] = {}

    def play(self, views: list[View]) -> None:
        """Queues the commands."""
        addresses, call = self._addresses, self._one_by_one
        for k, slot, offset in self._variable:
            view = views[slot]
            addresses[k] = view[0].buffer.address + (view[1] + offset)
        if self._wants_graphs:
            call = self._graphs.get(key := addresses.tobytes()) or self._sighted(key)
        if self._context.is_current():
            status = call()
        else:
            with self._context:
                status = call()
        if status:
            raise DriverError(cu.CUresult(status).name)

    def _call(self, command: Command) -> _Call:
        """The arguments are converted here, which takes most of the time of a call by ctypes."""
        (action, views), stream = command, _handle(STREAM)
        if isinstance(action, Clear):
            address, nbytes = self._cells[views[0][:2]], ctypes.c_size_t(views[0].nbytes)
            return partial(native("cuMemsetD8Async"), address, 0, nbytes, stream)
        kernel, _, groups = action
        sizes = map(ctypes.c_uint.from_param, (*kernel.grid(groups), 0))
        launch = partial(native("cuLaunchKernel"), _handle(kernel.function), *sizes)
        return partial(launch, stream, ctypes.byref(self._pointers(command)), None)

    def _pointers(self, command: Command) -> Any:
        """Returns the addresses of a kernel's arguments, which live as long as that array."""
        (_, uniforms, _), views = command
        arguments: list[Any] = [self._cells[view[:2]] for view in views]
        arguments.append(ctypes.create_string_buffer(uniforms, len(uniforms) + 8))
        pointers: Any = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        pointers.arguments = arguments
        return pointers

    def _sighted(self, addresses: bytes) -> _Call:
        """Returns the call for a run that has no graph yet."""
        if len(self._sightings) > _SIGHTED:
            self._sightings.clear()
        self._sightings[addresses] = sightings = self._sightings.pop(addresses, 0) + 1
        if sightings < _SIGHTINGS:
            return self._one_by_one
        del self._sightings[addresses]
        if len(self._graphs) >= _GRAPHS:
            del self._graphs[next(iter(self._graphs))]
            disposal.flush(self._context)
        with self._context:
            self._graphs[addresses] = call = self._graph()
        return call

    @uninterruptible
    def _graph(self) -> _Call:
        """It is built node by node, since a wait in any other thread would break a capture."""
        graph, last = checked(cu.cuGraphCreate(0)), list[Any]()
        try:
            for command in self._commands:
                last = [checked(self._added(graph, last, command))]
            made = checked(cu.cuGraphInstantiate(graph, 0))
        finally:
            cu.cuGraphDestroy(graph)
        call = partial(native("cuGraphLaunch"), _handle(made), _handle(STREAM))
        disposal.when_gone(call, self._context, cu.cuGraphExecDestroy, made)
        return call

    def _added(self, graph: Any, after: list[Any], command: Command) -> Any:
        action, views = command
        if isinstance(action, Clear):
            node = cu.CUDA_MEMSET_NODE_PARAMS()
            node.dst, node.width = self._cells[views[0][:2]].value, views[0].nbytes
            node.elementSize = node.height = 1
            return cu.cuGraphAddMemsetNode(graph, after, len(after), node, self._context.handle)
        node, pointers = cu.CUDA_KERNEL_NODE_PARAMS(), self._pointers(command)
        kernel, _, groups = action
        grid = kernel.grid(groups)
        node.func, node.kernelParams = kernel.function, ctypes.addressof(pointers)
        node.gridDimX, node.gridDimY, node.gridDimZ = grid[:3]
        node.blockDimX, node.blockDimY, node.blockDimZ = grid[3:]
        return cu.cuGraphAddKernelNode(graph, after, len(after), node)


def _first_failure(calls: Sequence[_Call]) -> int:
    """Makes calls until one fails, and returns its status, or else 0."""
    return next(filter(None, map(operator.call, calls)), 0)
