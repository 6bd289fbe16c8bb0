"""The launch plan: what a call does on a device, as plain data.

A plan names buffers and ranges of them, and holds no device memory. The runtime binds the
operands' buffers, allocates the others as commands write them, and frees each after its last use.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vyre.backends.protocol import DispatchConfig
from vyre.ir import Program
from vyre.plan.graph import Meta

ALIGNMENT = 256
"""Backends bind and read ranges that start at a multiple of this many bytes."""

Strides = tuple[int, ...]
"""For each axis, how many elements apart its neighbours are in memory."""


@dataclass(frozen=True, eq=False)
class Buffer:
    """Memory of this size. One that is `on_host` must be uploaded before a launch can read it."""

    nbytes: int
    on_host: bool = False
    data: bytes | None = None
    """The contents, if the planner has computed them."""


class Region(NamedTuple):
    """A range of a buffer."""

    buffer: Buffer
    offset: int
    nbytes: int


class Upload(NamedTuple):
    """Copies a range of the host's memory to a new buffer."""

    source: Region
    target: Buffer


class Launch(NamedTuple):
    """Runs a program, which writes new buffers."""

    program: Program
    inputs: tuple[Region, ...]
    outputs: tuple[Buffer, ...]
    config: DispatchConfig
    scalars: tuple[tuple[str, int], ...] = ()
    """The parameters that the call's operands fill, each with the position of its operand."""
    scratch_bytes: int = 0
    """The memory that the backend takes for the length of the launch."""
    in_place: bool = False
    """Whether it has no `outputs`, and writes its first input instead."""


class Free(NamedTuple):
    """Releases buffers that nothing needs any longer."""

    buffers: tuple[Buffer, ...]


Command = Upload | Launch | Free


class Box(NamedTuple):
    """A part of an array: the position of its first element, its shape and that of the whole."""

    corner: tuple[int, ...]
    shape: tuple[int, ...]
    whole: tuple[int, ...]


@dataclass(frozen=True)
class Origin:
    """Where a launch's inputs lie within those of the whole call."""

    elements: Mapping[str, int] = field(default_factory=dict)
    """For each input that a window cuts, the position of its first element."""
    record: int | None = None
    boxes: tuple[Mapping[str, Box], ...] = ()
    """For each time that the call was cut along an axis, the last first: the inputs' parts."""


@dataclass(frozen=True, eq=False)
class Failures:
    """The outputs in which a launch reports bad input, by their names in `ir.reports`."""

    program: Program
    reports: Mapping[str, Sequence[Region]]
    origin: Origin

    @property
    def regions(self) -> list[Region]:
        """The pages of all those outputs, in order. Each is a whole buffer."""
        return [region for pages in self.reports.values() for region in pages]


Check = Failures | int
"""What may make a result an error: a launch, or the operand at that position."""


class Counted(NamedTuple):
    """Says that the data decide the length of an output, which its launch writes to `report`."""

    program: Program
    name: str
    report: Region


@dataclass(frozen=True)
class Value:
    """An array in a plan.

    `pieces` hold, in order, the bytes from its lowest element in memory to its highest. With no
    `strides` it is contiguous.
    """

    meta: Meta
    pieces: tuple[Region, ...]
    strides: Strides | None = None
    checks: tuple[Check, ...] = ()
    counted: Counted | None = None
    """If set, the pieces are only the room that the elements had."""

    @property
    def buffers(self) -> set[Buffer]:
        """The buffers that hold its elements, its length and its errors."""
        lengths = [self.counted.report] if self.counted else []
        failures = [each for each in self.checks if isinstance(each, Failures)]
        errors = [region for each in failures for region in each.regions]
        return {region.buffer for region in (*self.pieces, *lengths, *errors)}


class Placement(NamedTuple):
    """How an operand lies in memory. A plan serves all operands that are placed alike."""

    pieces: tuple[tuple[int, int], ...]
    """For each, how far past an aligned offset it starts, and its size."""
    strides: Strides | None = None
    on_host: bool = False


class LaunchPlan(NamedTuple):
    """The buffers of each operand, the commands in order, and the results."""

    operands: Sequence[tuple[Buffer, ...]]
    commands: Iterable[Command]
    results: tuple[Value, ...] = ()


def whole(buffer: Buffer) -> Region:
    """Returns the range that covers a buffer."""
    return Region(buffer, 0, buffer.nbytes)


def touched(command: Upload | Launch) -> list[Buffer]:
    """Returns the device buffers that a command reads or writes."""
    if isinstance(command, Upload):
        return [command.target]
    return [*(region.buffer for region in command.inputs), *command.outputs]
