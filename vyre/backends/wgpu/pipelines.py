"""A program compiled for one device."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import wgpu

from vyre.backends.protocol import Limits
from vyre.backends.schedules import Dispatch
from vyre.backends.wgpu import native
from vyre.codegen import wgsl
from vyre.errors import NotCompiled, Unsupported
from vyre.ir import Pass, Program, tree
from vyre.ir.validator import require_valid, workgroup_bytes


def needs_parameters_in_storage(device: Any) -> bool:
    """Returns whether a device must get a program's parameters in a storage buffer.

    Lavapipe follows every path through a condition on uniforms alone, and never finishes with
    one that has a long formula, such as the routine of an F64 division.
    """
    return native.is_software(device) and device.adapter.info["backend_type"] == "Vulkan"


@dataclass(frozen=True, eq=False)
class Pipeline:
    """One pass, ready to dispatch."""

    handle: Any
    layout: Any
    buffers: tuple[str, ...]
    bindings: tuple[int, ...]
    uniform_bytes: int


class Compiled:
    """The pipelines of a program by the name of their pass, and the layout of its uniforms."""

    def __init__(self, device: Any, limits: Limits, program: Program) -> None:
        stored = needs_parameters_in_storage(device)
        shader = wgsl.lower(require_valid(program), limits.features, stored=stored)
        self._uniforms = shader.uniforms
        self._uniform_bytes = 16 + -(-shader.uniforms.packer.size // 16) * 16
        for kernel in tree.passes(program):
            _check_limits(device, limits, program, kernel, shader.entries[kernel.name])
        self._device, self._name, self._entries = device, program.name, shader.entries
        self._pipelines: dict[str, Pipeline] = {}
        with self._refusals():
            self._module = native.unchecked_module(device, program.name, shader.text)

    def pipeline(self, name: str) -> Pipeline:
        """Returns the pipeline of a pass. The driver compiles it on first use."""
        if name not in self._pipelines:
            with self._refusals():
                self._pipelines[name] = _pipeline(
                    self._device, self._module, self._entries[name], self._uniform_bytes
                )
        return self._pipelines[name]

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        try:
            yield
        except wgpu.GPUError as error:
            problem = f"the driver refused the shader of {self._name}: {error}"
            raise NotCompiled(problem, "use another adapter, and report this to vyre") from error

    def command(self, name: str, values: Mapping[str, int], groups: int) -> Dispatch:
        """Returns the command that runs a pass."""
        return Dispatch(self.pipeline(name), self._uniforms.pack(values), groups)


def _check_limits(
    device: Any, limits: Limits, program: Program, kernel: Pass, entry: wgsl.Entry
) -> None:
    threads = min(
        device.limits["max-compute-invocations-per-workgroup"],
        device.limits["max-compute-workgroup-size-x"],
    )
    for what, needed, limit in (
        ("buffers", len(entry.storage), limits.buffers),
        ("invocations a workgroup", kernel.group_size, threads),
        (
            "bytes of workgroup memory",
            workgroup_bytes(program, kernel),
            device.limits["max-compute-workgroup-storage-size"],
        ),
    ):
        if needed > limit:
            problem = (
                f"{kernel.name} of {program.name} needs {needed} {what}; the device has {limit}"
            )
            raise Unsupported(problem, "use another adapter, or a pass that needs fewer")


def _pipeline(device: Any, module: Any, entry: wgsl.Entry, uniform_bytes: int) -> Pipeline:
    own = "read-only-storage" if needs_parameters_in_storage(device) else "uniform"
    kinds = {0: {"type": own, "has_dynamic_offset": True}, 1: {"type": "storage"}} | {
        cells.binding: {"type": "storage" if cells.written else "read-only-storage"}
        for cells in entry.storage
    }
    layout = device.create_bind_group_layout(
        entries=[
            {"binding": binding, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": kind}
            for binding, kind in kinds.items()
        ]
    )
    handle = device.create_compute_pipeline(
        layout=device.create_pipeline_layout(bind_group_layouts=[layout]),
        compute={"module": module, "entry_point": entry.name},
    )
    buffers = tuple(cells.buffer.name for cells in entry.storage)
    bindings = tuple(cells.binding for cells in entry.storage)
    return Pipeline(handle, layout, buffers, bindings, uniform_bytes)
