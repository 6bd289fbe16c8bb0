"""The protocols that a backend implements. docs/backends.md shows how to write one."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

from vyre.errors import VyreError
from vyre.ir import Program
from vyre.ir.schedule import MAX_BUFFER_BYTES
from vyre.ir.types import Lanes
from vyre.ir.validator import MAX_GROUP_SIZE, MAX_WORKGROUP_BYTES

WINDOW_ALIGNMENT = 4096
"""Windows start at multiples of this, so that every device can bind them, whatever their type."""
FEATURES = ("gpu", "subgroups", "int64", "cpu", "fma", "f64", "tensor_cores")
_LEAST = {
    "binding_bytes": WINDOW_ALIGNMENT,
    "buffers": 2,
    "workgroup_bytes": 0,
    "workgroup_size": 64,
}


@dataclass(frozen=True)
class DispatchConfig:
    """The arguments of a dispatch other than its inputs: a value for each program parameter."""

    parameters: Mapping[str, int] = field(default_factory=dict)


@runtime_checkable
class Backend(Protocol):
    """Runs programs, bytes in and bytes out. This is enough to run every op."""

    id: str
    """A short, stable name."""
    version: str
    """The version of the backend's own code."""

    @abstractmethod
    def dispatch(
        self, program: Program, inputs: Sequence[bytes], config: DispatchConfig
    ) -> list[bytes]:
        """Runs a program, and returns the bytes of each of `program.outputs`.

        `inputs` holds the bytes of each of `program.inputs`, and `config` its parameters. Raises
        Unsupported for a valid program that the backend cannot run.
        """


@dataclass(frozen=True)
class Limits:
    """The limits and features of a backend, which any backend may declare as its `limits`.

    Raises VyreError for a limit that is too small, or for an unknown feature.
    """

    binding_bytes: int = MAX_BUFFER_BYTES
    """The largest buffer of one dispatch. The runtime cuts longer arrays into windows."""
    buffers: int = 8
    """How many buffers one pass may bind. The planner packs those of a pass that has more."""
    features: Set[str] = frozenset()
    """The optional features that the backend has. A spec's variants may require them."""
    workgroup_bytes: int = MAX_WORKGROUP_BYTES
    """The workgroup memory of one pass. The planner passes over the forms that take more."""
    workgroup_size: int = MAX_GROUP_SIZE
    """The invocations of one workgroup, for which the same holds."""

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            if not isinstance(value := getattr(self, name), int) or value < least:
                problem = f"{name} cannot be {value!r:.80}"
                raise VyreError(problem, f"allow a whole number of at least {least}")
        if not {*self.features} <= {*FEATURES}:
            fix = "give a set of some of " + ", ".join(FEATURES)
            raise VyreError(f"the features cannot be {self.features!r:.80}", fix)
        object.__setattr__(self, "features", frozenset(self.features))
        usable = min(self.binding_bytes, MAX_BUFFER_BYTES)
        object.__setattr__(self, "binding_bytes", usable - usable % WINDOW_ALIGNMENT)


WEBGPU_DEFAULTS = Limits(128 << 20, 7, {"gpu"}, workgroup_bytes=16 << 10, workgroup_size=256)
"""A GPU with WebGPU's default limits and no optional feature, which every browser can give.

It has 8 storage buffers, of which a shader takes one for its status words.
"""


class View(NamedTuple):
    """A range of the `memory` that `allocate` returned. `offset` is a multiple of 256 bytes."""

    memory: Any
    offset: int
    nbytes: int


@runtime_checkable
class ResidentBackend(Backend, Protocol):
    """A backend that keeps arrays in its own memory between calls. Calls take effect in order."""

    limits: Limits

    @abstractmethod
    def allocate(self, nbytes: int) -> Any:
        """Returns an object that owns `nbytes` of uninitialised memory, and frees it when gone."""

    @abstractmethod
    def write(self, view: View, data: memoryview) -> None:
        """Copies `data` into a view. The caller may change `data` as soon as this returns."""

    @abstractmethod
    def read(self, view: View, into: memoryview) -> None:
        """Waits for a view's bytes and copies them `into` a buffer. Raises if a launch failed."""

    @abstractmethod
    def launch(
        self,
        program: Program,
        inputs: Sequence[View],
        outputs: Sequence[View],
        config: DispatchConfig,
    ) -> None:
        """Runs a program as `dispatch` does, but on views, and may return before it has finished.

        The outputs have the sizes that `vyre.ir.measure` returns.
        """

    @abstractmethod
    def synchronize(self) -> None:
        """Waits for everything that was launched."""


class InHostMemory:
    """A ResidentBackend whose memory is the host's, and whose launches end before they return."""

    @abstractmethod
    def borrow(self, data: Lanes) -> View:
        """Returns a view of contiguous bytes on the host, for launches to read with no copy."""

    @abstractmethod
    def exposed(self, view: View) -> Lanes:
        """Returns a view's own bytes, which keep its memory alive."""
