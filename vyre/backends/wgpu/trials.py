"""Dispatches that only find out about a device: how its subgroups lie, and how fast it is."""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import wgpu

from vyre.backends.schedules import Compiled
from vyre.backends.watchdog import GROUP_SPEED, LONGEST_SECONDS, Pace
from vyre.backends.wgpu import native
from vyre.backends.wgpu.pipelines import Dispatch, Pipeline
from vyre.codegen import wgsl
from vyre.ir import nodes as n
from vyre.ir.operators import apply, u32
from vyre.ir.types import Type

_BUFFER_BYTES = 256
_LEAST_SECONDS, _OVERHEADS = 0.004, 4
"""A timed dispatch takes at least this long, and this many times as long as the shortest."""

_STATE = n.Var("state", Type.U32)
_MIXED = apply("xor", apply("mul", _STATE, u32(0x9E3779B1)), apply("shr", _STATE, u32(15)))
_STIRRING = (
    n.Let(_STATE.name, n.Id("global_id")),
    n.Loop("trip", u32(0), u32(256), 1, (n.Assign(_STATE.name, _MIXED),) * 4),
    n.Store("states", n.Id("global_id"), _STATE, Type.U32),
)
_ARITHMETIC = n.Program(
    "arithmetic",
    (n.Buffer("states", Type.U32, n.Role.OUTPUT, u32(_BUFFER_BYTES // 4)),),
    (n.Pass("stir", 256, u32(1), _STIRRING),),
)


class _Trial:
    """A pipeline on small buffers of its own. The caller must have the device's queue to itself."""

    def __init__(self, device: Any, pipeline: Pipeline) -> None:
        usage = wgpu.BufferUsage
        flags = usage.UNIFORM | usage.STORAGE | usage.COPY_SRC | usage.COPY_DST
        sizes = {0: pipeline.uniform_bytes} | dict.fromkeys((1, *pipeline.bindings), _BUFFER_BYTES)
        self._buffers = {at: device.create_buffer(size=x, usage=flags) for at, x in sizes.items()}
        entries = [{"binding": at, "resource": {"buffer": x}} for at, x in self._buffers.items()]
        self._bindings = device.create_bind_group(layout=pipeline.layout, entries=entries)
        self._device, self._pipeline = device, pipeline
        self._readback = native.Mappable(device, _BUFFER_BYTES, upload=False)

    def status(self, uniforms: bytes, groups: int) -> int:
        """Runs that many workgroups, and returns the status word. With none, one only starts."""
        device, status = self._device, self._buffers[1]
        device.queue.write_buffer(self._buffers[0], 0, wgsl.header(groups, 0, 0, groups) + uniforms)
        encoder = device.create_command_encoder()
        compute = encoder.begin_compute_pass()
        native.record(compute, self._pipeline.handle, self._bindings, 0, max(groups, 1))
        compute.end()
        encoder.copy_buffer_to_buffer(status, 0, self._readback.for_device(), 0, _BUFFER_BYTES)
        device.queue.submit([encoder.finish()])
        return int.from_bytes(self._readback.for_host()[:4].tobytes(), "little")


def subgroups_suit(device: Any, pipeline: Pipeline) -> bool:
    """Returns whether a pipeline's subgroups are full runs of consecutive invocations.

    A driver may choose their size for each pipeline, so no trial of another one could tell.
    """
    return not _Trial(device, pipeline).status(b"", 0) & wgsl.LANES_OUT_OF_ORDER


def measured_pace(device: Any, compiled: Callable[[n.Program], Compiled]) -> Pace:
    """Times ever more workgroups of integer arithmetic, until they outlast the overhead."""
    command: Dispatch = compiled(_ARITHMETIC).command("stir", {"states": _BUFFER_BYTES // 4}, 1)
    trial = _Trial(device, command.pipeline)

    def seconds(groups: int) -> float:
        start = perf_counter()
        trial.status(command.uniforms, groups)
        return perf_counter() - start

    # The first run also waits for earlier work, and another process may delay any one.
    overhead, groups = min(seconds(1) for _ in range(3)), 64
    enough = min(max(_LEAST_SECONDS, _OVERHEADS * overhead), LONGEST_SECONDS / _OVERHEADS)
    while (taken := seconds(groups)) < enough or (taken := min(taken, seconds(groups))) < enough:
        groups *= 4
    return Pace(max(int(groups * command.work / taken), GROUP_SPEED))
