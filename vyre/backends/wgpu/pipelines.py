"""A program compiled for one device."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import wgpu

from vyre.backends.lowering import lowered
from vyre.backends.protocol import Limits
from vyre.backends.wgpu import native
from vyre.codegen import wgsl
from vyre.codegen.work import Work
from vyre.errors import NotCompiled, Unsupported
from vyre.ir import Program, tree
from vyre.ir.uniforms import Uniforms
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
    uniforms: Uniforms
    work: Work

    @property
    def uniform_bytes(self) -> int:
        """The size of its uniforms' binding, with the header."""
        return -(-(wgsl.HEADER.size + self.uniforms.nbytes) // 16) * 16


class Dispatch(NamedTuple):
    """The command to run one pass."""

    pipeline: Pipeline
    uniforms: bytes
    groups: int
    work: int
    """The estimated operations of each workgroup."""

    @property
    def buffers(self) -> tuple[str, ...]:
        """The names of the buffers that it binds."""
        return self.pipeline.buffers


class _Shader(NamedTuple):
    """One pass in WGSL."""

    text: str
    entry: str
    storage: tuple[tuple[str, int, bool], ...]
    """For each buffer: its name, its binding, and whether it is written."""
    uniforms: Uniforms
    group_size: int
    workgroup_bytes: int
    work: Work
    uses_subgroups: bool


def _shader(name: str, features: Set[str], stored: bool, program: Program) -> _Shader:
    shader = wgsl.lower(program, features, stored=stored)
    entry, (kernel,) = shader.entries[name], (x for x in tree.passes(program) if x.name == name)
    storage = tuple((cells.buffer.name, cells.binding, cells.written) for cells in entry.storage)
    sizes = kernel.group_size, workgroup_bytes(program, kernel)
    return _Shader(
        shader.text, entry.name, storage, shader.uniforms, *sizes, entry.work, entry.uses_subgroups
    )


class Compiled:
    """The pipelines of a program by the name of their pass. Each is made when first needed.

    `subgroups_suit` tries a pipeline that uses subgroups. If they do not suit it, the pass is
    compiled again without them.
    """

    def __init__(
        self,
        device: Any,
        limits: Limits,
        subgroups_suit: Callable[[Pipeline], bool],
        program: Program,
    ) -> None:
        self._device, self._limits, self._program = device, limits, require_valid(program)
        self._subgroups_suit = subgroups_suit
        self._pipelines: dict[str, Pipeline] = {}

    def pipeline(self, name: str) -> Pipeline:
        """Returns the pipeline of a pass."""
        if name not in self._pipelines:
            self._pipelines[name] = self._made(name, self._limits.features)
        return self._pipelines[name]

    def _made(self, name: str, features: Set[str]) -> Pipeline:
        title, stored = self._program.name, needs_parameters_in_storage(self._device)
        lower = partial(_shader, name, features, stored)
        shader = lowered(self._program, name, ("wgsl", sorted(features), stored), lower)
        _check_limits(self._limits, f"{name} of {title}", shader)
        try:
            pipeline = _pipeline(self._device, title, shader)
        except wgpu.GPUError as error:
            problem = f"the driver refused the shader of {title}: {error}"
            raise NotCompiled(problem, "use another adapter, and report this to vyre") from error
        if shader.uses_subgroups and not self._subgroups_suit(pipeline):
            return self._made(name, features - {"subgroups"})
        return pipeline

    def command(self, name: str, values: Mapping[str, int], groups: int) -> Dispatch:
        """Returns the command that runs a pass."""
        pipeline = self.pipeline(name)
        work = pipeline.work.per_group(values, groups)
        return Dispatch(pipeline, pipeline.uniforms.pack(values), groups, work)


def _check_limits(limits: Limits, label: str, shader: _Shader) -> None:
    for what, needed, limit in (
        ("buffers", len(shader.storage), limits.buffers),
        ("invocations a workgroup", shader.group_size, limits.workgroup_size),
        ("bytes of workgroup memory", shader.workgroup_bytes, limits.workgroup_bytes),
    ):
        if needed > limit:
            problem = f"{label} needs {needed} {what}; the device has {limit}"
            raise Unsupported(problem, "use another adapter, or a pass that needs fewer")


def _pipeline(device: Any, title: str, shader: _Shader) -> Pipeline:
    module = native.unchecked_module(device, title, shader.text)
    own = "read-only-storage" if needs_parameters_in_storage(device) else "uniform"
    kinds = {0: {"type": own, "has_dynamic_offset": True}, 1: {"type": "storage"}} | {
        binding: {"type": "storage" if written else "read-only-storage"}
        for _, binding, written in shader.storage
    }
    layout = device.create_bind_group_layout(
        entries=[
            {"binding": binding, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": kind}
            for binding, kind in kinds.items()
        ]
    )
    handle = device.create_compute_pipeline(
        layout=device.create_pipeline_layout(bind_group_layouts=[layout]),
        compute={"module": module, "entry_point": shader.entry},
    )
    buffers = tuple(name for name, _, _ in shader.storage)
    bindings = tuple(binding for _, binding, _ in shader.storage)
    return Pipeline(handle, layout, buffers, bindings, shader.uniforms, shader.work)
