"""The backend itself: it ties the pool, the queue, the staging rings and the pipelines together."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, lru_cache, partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import wgpu

from vyre._version import __version__
from vyre.backends.protocol import DispatchConfig, Limits, View
from vyre.backends.wgpu import foreign, native
from vyre.backends.wgpu.adapters import FEATURES, check_process, find_adapter
from vyre.backends.wgpu.pipelines import Compiled, Pipeline
from vyre.backends.wgpu.pool import Allocation, Pool
from vyre.backends.wgpu.queue import SMALL_TRANSFER, Queue, Ticket, padded
from vyre.backends.wgpu.schedules import Schedule
from vyre.backends.wgpu.transfer import Staging
from vyre.errors import Unsupported, VyreError
from vyre.ir import Clear, Program, Role, measure

_CACHED_PROGRAMS = 512
_CACHED_SCHEDULES = 512
_CACHED_BIND_GROUPS = 4096
_IDLE_BINDINGS = 4
"""The pool keeps this many of the largest buffers, and at least _IDLE_BYTES."""
_IDLE_BYTES = 256 << 20
_UNCONFIRMED_WRITES = 256
"""wgpu holds a copy of each small write until it next sees the device idle."""

P = ParamSpec("P")
R = TypeVar("R")


def _guarded(
    method: Callable[Concatenate["WgpuBackend", P], R],
) -> Callable[Concatenate["WgpuBackend", P], R]:
    """One thread at a time, never in a forked child, and with wgpu's errors turned into ours."""

    @wraps(method)
    def call(self: "WgpuBackend", /, *args: P.args, **kwargs: P.kwargs) -> R:
        check_process()
        with self._lock:
            try:
                return method(self, *args, **kwargs)
            except wgpu.GPUError as error:
                raise native.lost() from error

    return call


class WgpuBackend:
    """Runs programs on one wgpu adapter. Threads may share it.

    `adapter` is a number or words from `vyre devices`. `binding_bytes` lowers the size of a window,
    and `features` limits the optional ones that are used; neither changes any result.
    """

    id = "wgpu"
    version = __version__

    def __init__(
        self,
        adapter: str | None = None,
        *,
        binding_bytes: int | None = None,
        features: Collection[str] | None = None,
    ) -> None:
        self.adapter = found = find_adapter(adapter)
        usable = found.features if features is None else found.features & {*features}
        try:
            device = native.open_device(found.handle, [FEATURES[f] for f in usable & {*FEATURES}])
        except (RuntimeError, wgpu.GPUError) as error:
            raise Unsupported(f"{found} does not open: {error}", "pick another adapter") from error
        self.limits = limits = Limits(
            min(binding_bytes or found.binding_bytes, found.binding_bytes),
            device.limits["max-storage-buffers-per-shader-stage"] - 1,
            usable,
        )
        self._lock = threading.RLock()
        self._device = device
        self._queue = Queue(device)
        self._staging = Staging(self._queue)
        idle = max(_IDLE_BINDINGS * limits.binding_bytes, _IDLE_BYTES)
        self._pool = Pool(device, limits.binding_bytes, idle, self._release)
        self._compiled = lru_cache(_CACHED_PROGRAMS)(partial(Compiled, device, limits))
        self._schedule = lru_cache(_CACHED_SCHEDULES)(partial(Schedule, self._compiled))
        self._constant = lru_cache(_CACHED_PROGRAMS)(self._uploaded)
        self._bind_groups: dict[object, Any] = {}
        self._writes = 0

    def __str__(self) -> str:
        return f"wgpu ({self.adapter})"

    @_guarded
    def dispatch(
        self, program: Program, inputs: Sequence[bytes], config: DispatchConfig
    ) -> list[bytes]:
        """The contents of the program's outputs."""
        self._compiled(program)
        views = [self._uploaded(data) for data in inputs]
        lengths = measure(program, [view.nbytes for view in views], config.parameters)
        outputs = [self._fresh(lengths[each.name] * each.type.size) for each in program.outputs]
        self.launch(program, views, outputs, config)
        results = [bytearray(view.nbytes) for view in outputs]
        for view, result in zip(outputs, results, strict=True):
            self.read(view, memoryview(result))
        return [bytes(result) for result in results]

    @_guarded
    def allocate(self, nbytes: int) -> Allocation:
        """Device memory from the pool."""
        if nbytes > self.limits.binding_bytes:
            raise Unsupported(
                f"a buffer of {nbytes:,} bytes is over the {self.limits.binding_bytes:,} "
                f"that one binding holds on {self.adapter}",
                "pass less data at a time",
            )
        return self._pool.take(nbytes)

    @_guarded
    def write(self, view: View, data: memoryview) -> None:
        """Fills a view."""
        if len(data) > SMALL_TRANSFER:
            self._staging.upload(view, data)
        elif data:
            # This write overtakes recorded commands, which may need what the buffer held before.
            self._queue.submit()
            whole = bytes(data).ljust(padded(len(data)), b"\0")
            self._device.queue.write_buffer(view.memory.buffer, view.offset, whole)
            self._writes += 1
            if self._writes % _UNCONFIRMED_WRITES == 0:
                self._queue.wait()

    @_guarded
    def read(self, view: View, into: memoryview) -> None:
        """Waits for a view's contents and copies them."""
        small = view.nbytes <= SMALL_TRANSFER
        self._queue.wait(*((view, into) if small else ()))
        if (ticket := view.memory.ticket) and ticket.error:
            raise ticket.error.with_traceback(None)
        if not small:
            self._staging.download(view, into)

    @_guarded
    def synchronize(self) -> None:
        """Waits for everything that was launched, and raises if any of it failed."""
        error = self._queue.wait()
        self._pool.collect()
        if error:
            raise error.with_traceback(None)

    @_guarded
    def launch(
        self,
        program: Program,
        inputs: Sequence[View],
        outputs: Sequence[View],
        config: DispatchConfig,
    ) -> None:
        """Queues a program. Only a repeat with a flag waits, once a round."""
        sizes = tuple([view.nbytes for view in inputs])
        schedule = self._schedule(program, sizes, tuple(config.parameters.items()))
        if [view.nbytes for view in outputs] != schedule.output_bytes:
            problem = f"the outputs of {program.name} take {schedule.output_bytes} bytes"
            raise VyreError(problem, "pass a view of that size for each")
        given = [*inputs, *outputs]
        views = dict(zip(schedule.given, given, strict=True))
        for buffer, nbytes in schedule.own:
            constant = buffer.role is Role.CONSTANT
            views[buffer.name] = self._constant(buffer.data) if constant else self._fresh(nbytes)
        ticket = self._queue.ticket(program.name, [view.memory.ticket for view in given])
        for view in outputs:
            view.memory.ticket = ticket
        for command in schedule.fixed or schedule.commands(partial(self._raised, views, ticket)):
            if isinstance(command, Clear):
                self._clear(views[command.buffer])
            else:
                pipeline, uniforms, groups = command
                bindings = self._bind_group(pipeline, views)
                self._queue.dispatch(pipeline.handle, bindings, uniforms, groups, ticket)
        self._queue.launched(schedule.nbytes)

    @_guarded
    def _run_wgsl(self, text: str, data: bytes, nbytes: int, uniforms: bytes, groups: int) -> bytes:
        return foreign.run_wgsl(self._device, text, data, nbytes, uniforms, groups)

    def _fresh(self, nbytes: int) -> View:
        return View(self.allocate(nbytes), 0, nbytes)

    def _uploaded(self, data: bytes) -> View:
        view = self._fresh(memoryview(data).nbytes)
        if view.nbytes:
            self.write(view, memoryview(data).cast("B"))
        return view

    def _clear(self, view: View) -> None:
        if view.nbytes:
            self._queue.commands().clear_buffer(
                view.memory.buffer, view.offset, padded(view.nbytes)
            )

    def _raised(self, views: Mapping[str, View], ticket: Ticket, flag: str) -> bool:
        word = bytearray(min(views[flag].nbytes, 4))
        self._queue.wait(views[flag]._replace(nbytes=len(word)), memoryview(word))
        return any(word) and not ticket.error

    def _bind_group(self, pipeline: Pipeline, views: Mapping[str, View]) -> Any:
        bound = [((view := views[name]).memory.buffer, view.offset) for name in pipeline.buffers]
        if (group := self._bind_groups.get(key := (pipeline, *bound))) is None:
            if len(self._bind_groups) >= _CACHED_BIND_GROUPS:
                self._bind_groups.clear()
            resources = {
                0: {"buffer": self._queue.uniforms, "size": pipeline.uniform_bytes},
                1: {"buffer": self._queue.status},
            } | {
                binding: {"buffer": buffer, "offset": offset}
                for binding, (buffer, offset) in zip(pipeline.bindings, bound, strict=True)
            }
            self._bind_groups[key] = group = self._device.create_bind_group(
                layout=pipeline.layout,
                entries=[{"binding": at, "resource": each} for at, each in resources.items()],
            )
        return group

    def _release(self) -> None:
        self._bind_groups.clear()
        self._queue.wait()


def open_adapter(adapter: str | None) -> WgpuBackend:
    """The process's shared backend for an adapter, however that is spelt."""
    return _shared(find_adapter(adapter).number)


@cache
def _shared(number: int) -> WgpuBackend:
    return WgpuBackend(str(number))
