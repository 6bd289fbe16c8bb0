"""What a backend is. docs/backends.md shows how to write one."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

from vyre.errors import VyreError
from vyre.ir import Program
from vyre.ir.schedule import MAX_BUFFER_BYTES

WINDOW_ALIGNMENT = 4096
"""A window of any element type then starts at an offset that every device can bind."""
FEATURES = ("gpu", "subgroups", "int64")


@dataclass(frozen=True)
class DispatchConfig:
    """What a dispatch needs beside its inputs: a value for each of the program's parameters."""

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
        """The contents of `program.outputs`, given those of `program.inputs`.

        Raises Unsupported for a valid program that it cannot run.
        """


@dataclass(frozen=True)
class Limits:
    """What a backend can hold and do. Any backend may state them as its `limits`."""

    binding_bytes: int = MAX_BUFFER_BYTES
    """The largest buffer of one dispatch. The runtime cuts longer arrays into windows."""
    buffers: int = 8
    """How many buffers one pass may bind."""
    features: Set[str] = frozenset()
    """What the variants of a spec may require."""

    def __post_init__(self) -> None:
        for name, least in (("binding_bytes", WINDOW_ALIGNMENT), ("buffers", 2)):
            if not isinstance(value := getattr(self, name), int) or value < least:
                problem = f"{name} cannot be {value!r:.80}"
                raise VyreError(problem, f"allow a whole number of at least {least}")
        if not {*self.features} <= {*FEATURES}:
            fix = "give a set of some of " + ", ".join(FEATURES)
            raise VyreError(f"the features cannot be {self.features!r:.80}", fix)
        object.__setattr__(self, "features", frozenset(self.features))
        usable = min(self.binding_bytes, MAX_BUFFER_BYTES)
        object.__setattr__(self, "binding_bytes", usable - usable % WINDOW_ALIGNMENT)


class View(NamedTuple):
    """A range of what `allocate` returned. It starts at a multiple of 256 bytes."""

    memory: Any
    offset: int
    nbytes: int


@runtime_checkable
class ResidentBackend(Backend, Protocol):
    """A backend that keeps arrays between calls. Calls take effect in their order."""

    limits: Limits

    @abstractmethod
    def allocate(self, nbytes: int) -> Any:
        """Memory with any contents, which is freed when the object is."""

    @abstractmethod
    def write(self, view: View, data: memoryview) -> None:
        """Fills a view. The caller may change `data` as soon as this returns."""

    @abstractmethod
    def read(self, view: View, into: memoryview) -> None:
        """Waits for a view's contents and copies them. Raises if the work behind them failed."""

    @abstractmethod
    def launch(
        self,
        program: Program,
        inputs: Sequence[View],
        outputs: Sequence[View],
        config: DispatchConfig,
    ) -> None:
        """Like `dispatch`, but need not wait. The outputs have the sizes that `measure` gives."""

    @abstractmethod
    def synchronize(self) -> None:
        """Waits for everything that was launched."""
