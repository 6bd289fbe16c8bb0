"""The wgpu backend, which combines the queue, the staging buffers and the pipelines."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

import wgpu

from vyre.backends.adapters import Adapter
from vyre.backends.device import DeviceBackend, guarded
from vyre.backends.protocol import DispatchConfig, Limits, View
from vyre.backends.recording import Recording
from vyre.backends.schedules import Schedule, bindable
from vyre.backends.wgpu import hardware_floats, native, raw_wgsl, trials
from vyre.backends.wgpu.discovery import FEATURES, find_adapter
from vyre.backends.wgpu.pipelines import Compiled, Pipeline, needs_parameters_in_storage
from vyre.backends.wgpu.player import Player
from vyre.backends.wgpu.queue import SMALL_READ, Queue, Ticket, padded
from vyre.backends.wgpu.transfer import Staging
from vyre.errors import Unsupported, VyreError
from vyre.ir import Clear, Program

_USAGE = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
_INVOCATION_LIMITS = ("max-compute-invocations-per-workgroup", "max-compute-workgroup-size-x")
_CACHED_BIND_GROUPS = 4096
_SMALL_WRITE = 256 << 10
_UNCONFIRMED_WRITES = 256
"""wgpu holds a copy of each small write until it next sees the device idle."""


class WgpuBackend(DeviceBackend):
    """Runs programs on one wgpu adapter. Threads may share it.

    `adapter` is a number or words from `vyre devices`. `binding_bytes` lowers the size of a window,
    and `features` limits the optional ones that are used; neither changes any result.
    """

    id = "wgpu"
    _DRIVER_ERROR = wgpu.GPUError

    def __init__(
        self,
        adapter: str | None = None,
        *,
        binding_bytes: int | None = None,
        features: Collection[str] | None = None,
    ) -> None:
        found = find_adapter(adapter)
        usable = found.features if features is None else found.features & {*features}
        usable = self._trusted(found, usable if "int64" in usable else usable - {"f64"})
        try:
            device = native.open_device(found.handle, [FEATURES[f] for f in usable & {*FEATURES}])
        except (RuntimeError, wgpu.GPUError) as error:
            raise Unsupported(f"{found} does not open: {error}", "pick another adapter") from error
        own_buffers = 1 + needs_parameters_in_storage(device)
        limits = Limits(
            min(binding_bytes or found.binding_bytes, found.binding_bytes),
            device.limits["max-storage-buffers-per-shader-stage"] - own_buffers,
            usable,
            device.limits["max-compute-workgroup-storage-size"],
            min(device.limits[name] for name in _INVOCATION_LIMITS),
        )
        super().__init__(found, limits, partial(Compiled, device, limits, self._subgroups_suit))
        self._device = device
        self._queue = Queue(device, partial(trials.measured_pace, device, self._compiled))
        self._staging = Staging(self._queue)
        # A bind group keeps its pipeline's layout alive, so it must not outlast the pipeline.
        self._bind_groups = WeakKeyDictionary[Pipeline, dict[object, Any]]()
        self._bind_group_count = 0
        self._writes = 0

    def _trusted(self, adapter: Adapter, features: frozenset[str]) -> frozenset[str]:
        """Returns the features without the hardware's floats that fail their probe."""

        def open_with(feature: str) -> WgpuBackend:
            return _OnTrial(str(adapter.number), features={feature, "int64"})

        on_trial = features & hardware_floats.FEATURES.keys()
        return features - {x for x in on_trial if not hardware_floats.passes(adapter, x, open_with)}

    def _subgroups_suit(self, pipeline: Pipeline) -> bool:
        """Tries a pipeline. Once one has failed, plans take the variants without subgroups."""
        self._queue.make_room()
        if not (suit := trials.subgroups_suit(self._device, pipeline)):
            self.limits = replace(self.limits, features=self.limits.features - {"subgroups"})
        return suit

    def dispatch(
        self, program: Program, inputs: Sequence[bytes], config: DispatchConfig
    ) -> list[bytes]:
        """Runs a program, with packs where a pass has more buffers than the device binds."""
        return super().dispatch(bindable(program, inputs, config, self.limits), inputs, config)

    def _write(self, view: View, data: memoryview) -> None:
        if len(data) > _SMALL_WRITE:
            self._staging.upload(view, data)
        elif data:
            # This write would overtake recorded commands, which may read the buffer's old contents.
            self._queue.submit()
            whole = bytes(data).ljust(padded(len(data)), b"\0")
            self._device.queue.write_buffer(view.memory.buffer, view.offset, whole)
            self._writes += 1
            if self._writes % _UNCONFIRMED_WRITES == 0:
                self._queue.wait()

    def _read(self, view: View, into: memoryview) -> None:
        small = view.nbytes <= SMALL_READ
        self._queue.wait(*(([view], into) if small else ()))
        if (ticket := view.memory.ticket) and ticket.error:
            raise ticket.error.with_traceback(None)
        if not small:
            self._staging.download(view, into)
        self._pool.collect()

    @guarded
    def synchronize(self) -> None:
        """Waits for everything that was launched, and raises if any of it failed."""
        error = self._queue.wait()
        self._pool.collect()
        if error:
            raise error.with_traceback(None)

    def _run(self, schedule: Schedule, views: dict[str, View]) -> None:
        sources = [views[name].memory.ticket for name in schedule.given]
        ticket = self._queue.ticket(schedule.program.name, sources)
        for each in schedule.program.outputs:
            views[each.name].memory.ticket = ticket
        peeked = partial(self._peeked, ticket)
        for command in schedule.fixed or self._commands(schedule, views, peeked):
            if isinstance(command, Clear):
                memory, offset, nbytes = views[command.buffer]
                self._queue.clear(memory.buffer, offset, nbytes)
            else:
                pipeline = command.pipeline
                bindings = self._bind_group(pipeline, [views[x] for x in pipeline.buffers])
                self._queue.dispatch(command, bindings, ticket)
        self._queue.launched(schedule.nbytes)

    @guarded
    def _run_wgsl(self, text: str, data: bytes, nbytes: int, uniforms: bytes, groups: int) -> bytes:
        self._queue.make_room()
        return raw_wgsl.run_wgsl(self._device, text, data, nbytes, uniforms, groups)

    def _create(self, size: int) -> Any:
        # A buffer is only ever dropped: destroying one that queued work needs aborts the process.
        try:
            buffer = self._device.create_buffer(size=size, usage=_USAGE)
        except wgpu.GPUError:
            return None
        return buffer if self.adapter.api != "OpenGL" or self._has_memory(buffer) else None

    def _has_memory(self, buffer: Any) -> bool:
        """Tests a new buffer. On OpenGL, a failed allocation gives one that stores nothing."""
        mark, found = os.urandom(8), bytearray(8)
        self._device.queue.write_buffer(buffer, 0, mark)
        self._queue.wait([View(SimpleNamespace(buffer=buffer), 0, len(mark))], memoryview(found))
        return found == mark

    def _lost(self, error: Exception) -> VyreError:
        return native.lost()

    def _player(self, recording: Recording, fixed: Sequence[View]) -> Player:
        return Player(self._queue, self._bind_group, self._compiled, recording, fixed)

    def _peeked(self, ticket: Ticket, views: Sequence[View]) -> bytes:
        found = bytearray(sum(each.nbytes for each in views))
        self._queue.wait(views, memoryview(found))
        return b"" if ticket.error else bytes(found)

    def _bind_group(self, pipeline: Pipeline, views: Sequence[View]) -> Any:
        bound = tuple([(view.memory.buffer, view.offset) for view in views])
        if (group := self._bind_groups.get(pipeline, {}).get(bound)) is None:
            self._bind_group_count += 1
            if self._bind_group_count % _CACHED_BIND_GROUPS == 0:
                self._bind_groups.clear()
            resources = {
                0: {"buffer": self._queue.uniforms, "size": pipeline.uniform_bytes},
                1: {"buffer": self._queue.status},
            } | {
                binding: {"buffer": buffer, "offset": offset}
                for binding, (buffer, offset) in zip(pipeline.bindings, bound, strict=True)
            }
            group = self._device.create_bind_group(
                layout=pipeline.layout,
                entries=[{"binding": at, "resource": each} for at, each in resources.items()],
            )
            self._bind_groups.setdefault(pipeline, {})[bound] = group
        return group

    def _release(self) -> None:
        self._bind_groups.clear()
        self._queue.wait()


class _OnTrial(WgpuBackend):
    """The backend on which a probe runs."""

    def _trusted(self, adapter: Adapter, features: frozenset[str]) -> frozenset[str]:
        return features


def open_adapter(adapter: str | None) -> WgpuBackend:
    """Returns the process's shared backend for an adapter, given by number or by words."""
    return _shared(find_adapter(adapter).number)


@cache
def _shared(number: int) -> WgpuBackend:
    return WgpuBackend(str(number))
