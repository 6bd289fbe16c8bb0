"""The nodes of the IR. docs/ir.md says what each one means."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from enum import StrEnum
from functools import cached_property
from typing import ClassVar

from vyre.errors import Location
from vyre.ir.types import Type


@dataclass(frozen=True, slots=True)
class Literal:
    """A constant. For floats and vectors, `value` holds the bits."""

    value: int
    type: Type


@dataclass(frozen=True, slots=True)
class Var:
    """A variable, a loop variable or an argument of a function."""

    name: str
    type: Type


@dataclass(frozen=True, slots=True)
class Param:
    """A value that the host supplies: a parameter of the program, or a repeat's counter."""

    name: str
    type: Type


@dataclass(frozen=True, slots=True)
class Length:
    """How many elements a buffer has."""

    buffer: str
    type: ClassVar[Type] = Type.U32


IDS = ("local_id", "group_id", "global_id", "group_count")


@dataclass(frozen=True, slots=True)
class Id:
    """Where an invocation stands in the one-dimensional grid; `name` is one of IDS."""

    name: str
    type: ClassVar[Type] = Type.U32


@dataclass(frozen=True, slots=True)
class Load:
    """Item `index` of a buffer seen as an array of `view`: its own type, or one to four words."""

    buffer: str
    index: Expr
    view: Type

    @property
    def type(self) -> Type:
        """The type of the value."""
        return self.view.loaded


@dataclass(frozen=True, slots=True)
class Apply:
    """An operator of the table in `operators`, applied to all of its operands."""

    op: str
    args: tuple[Expr, ...]
    type: Type


@dataclass(frozen=True, slots=True)
class Call:
    """A call of one of the program's functions."""

    function: str
    args: tuple[Expr, ...]
    type: Type


@dataclass(frozen=True, slots=True)
class Atomic:
    """An atomic access to the word `args[0]` of a buffer. Its value is the word as it was."""

    op: str
    buffer: str
    args: tuple[Expr, ...]
    type: ClassVar[Type] = Type.U32


@dataclass(frozen=True, slots=True)
class Collective:
    """An exchange within each team of `width` consecutive invocations of a workgroup."""

    op: str
    args: tuple[Expr, ...]
    width: int
    type: Type


Expr = Literal | Var | Param | Length | Id | Load | Apply | Call | Atomic | Collective


@dataclass(frozen=True, slots=True)
class Located:
    """Keeps the place in a spec that a node came from. The place is no part of its meaning."""

    at: Location | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Let(Located):
    """Declares a variable, which lasts to the end of its block."""

    name: str
    value: Expr


@dataclass(frozen=True, slots=True)
class Assign(Located):
    """Changes a variable."""

    name: str
    value: Expr


@dataclass(frozen=True, slots=True)
class Store(Located):
    """The counterpart of Load."""

    buffer: str
    index: Expr
    value: Expr
    view: Type


@dataclass(frozen=True, slots=True)
class Effect(Located):
    """Evaluates a call or an atomic and drops its value."""

    value: Expr


@dataclass(frozen=True, slots=True)
class If(Located):
    """Runs one of two blocks."""

    condition: Expr
    then: Block
    otherwise: Block = ()


@dataclass(frozen=True, slots=True)
class Loop(Located):
    """Runs `body` for each U32 in `range(start, stop, step)`. The bounds are evaluated once."""

    name: str
    start: Expr
    stop: Expr
    step: int
    body: Block


@dataclass(frozen=True, slots=True)
class Break(Located):
    """Leaves the innermost loop."""


@dataclass(frozen=True, slots=True)
class Barrier(Located):
    """Waits for the workgroup, and makes its earlier writes visible to it."""


@dataclass(frozen=True, slots=True)
class Return(Located):
    """Leaves a function or a kernel."""

    value: Expr | None = None


@dataclass(frozen=True, slots=True)
class Debug(Located):
    """A kernel's `print` or `assert`, which any backend may skip, because it changes nothing.

    What its body does to variables and private arrays is undone, and it has no other effect.
    """

    body: Block


@dataclass(frozen=True, slots=True)
class Note(Located):
    """Tells the interpreter something, from within a Debug.

    "print" and "fail" give a `text` with a field for each of `args`. From "enter" to "leave", those
    count only where `args[0]` is true, and any `args[1]` is the element that they are about.
    """

    kind: str
    text: str = ""
    args: tuple[Expr, ...] = ()


Stmt = Let | Assign | Store | Effect | If | Loop | Break | Barrier | Return | Debug | Note
Block = tuple[Stmt, ...]


class Role(StrEnum):
    """Who fills a buffer, and how long it lives."""

    INPUT = "input"
    CARRY = "carry"
    CONSTANT = "constant"
    OUTPUT = "output"
    SCRATCH = "scratch"
    WORKGROUP = "workgroup"
    PRIVATE = "private"

    @property
    def supplied(self) -> bool:
        """Whether the caller gives the contents. A carry that is left out is empty."""
        return self in (Role.INPUT, Role.CARRY)

    @property
    def writable(self) -> bool:
        """Whether kernels may change it."""
        return not self.supplied and self is not Role.CONSTANT

    @property
    def local(self) -> bool:
        """Whether each workgroup or invocation has its own, for the length of one pass."""
        return self in (Role.WORKGROUP, Role.PRIVATE)


@dataclass(frozen=True, slots=True)
class Buffer(Located):
    """An array in memory.

    A writable buffer has a `length` and starts at zero. `clear=False` promises that each element
    is written before it is read, which saves the clearing. A constant holds `data`.
    """

    name: str
    type: Type
    role: Role
    length: Expr | None = None
    clear: bool = True
    data: bytes = b""

    @property
    def fixed_bytes(self) -> int:
        """The size of a constant, or of a workgroup or private array, and 0 for any other."""
        if self.role is Role.CONSTANT:
            return len(self.data)
        length = self.length if self.role.local else None
        return length.value * self.type.size if isinstance(length, Literal) else 0


@dataclass(frozen=True, slots=True)
class Intrinsic:
    """A target's own operator or function that gives the same results as a function's body."""

    target: str
    spelling: str


@dataclass(frozen=True, slots=True)
class Function(Located):
    """A helper, or with `op` ("id@version") the kernel of an elementwise op."""

    name: str
    args: tuple[Var, ...]
    result: Type
    body: Block
    op: str | None = None
    intrinsics: tuple[Intrinsic, ...] = ()


@dataclass(frozen=True, slots=True)
class Pass(Located):
    """One dispatch: `groups` workgroups of `group_size` invocations run `body`."""

    name: str
    group_size: int
    groups: Expr
    body: Block


@dataclass(frozen=True, slots=True)
class Clear(Located):
    """Sets a buffer to zero between passes."""

    buffer: str


@dataclass(frozen=True, slots=True)
class Repeat(Located):
    """Runs `steps` at most `times` times, with the round's number in the parameter `counter`.

    With `flag`, that buffer is cleared before each round, and a round that leaves its one element
    zero is the last.
    """

    counter: str
    times: Expr
    steps: tuple[Step, ...]
    flag: str | None = None


Step = Pass | Clear | Repeat


@dataclass(frozen=True, slots=True)
class Failure:
    """What to tell the user when a kernel rejects its input.

    Its position is in the input `of`. With `record`, the word for one, it is a record's number.
    """

    problem: str
    fix: str
    of: str | None = None
    record: str | None = None


@dataclass(frozen=True, slots=True)
class Requirement:
    """A condition on lengths and parameters, which the host checks before anything runs."""

    condition: Expr
    failure: Failure


@dataclass(frozen=True)
class Program:
    """Buffers, parameters and passes: the one input of everything that checks or runs an op.

    Its `failures`, and the lengths of its `counted` buffers, come back in the outputs that
    `reports` describes.
    """

    name: str
    buffers: tuple[Buffer, ...]
    steps: tuple[Step, ...]
    parameters: tuple[Param, ...] = ()
    functions: tuple[Function, ...] = ()
    dependencies: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()
    requirements: tuple[Requirement, ...] = ()
    counted: tuple[str, ...] = ()
    is_known_valid: ClassVar[bool] = False

    @cached_property
    def inputs(self) -> tuple[Buffer, ...]:
        """The buffers that the caller supplies, in order."""
        return tuple(buffer for buffer in self.buffers if buffer.role.supplied)

    @cached_property
    def outputs(self) -> tuple[Buffer, ...]:
        """The buffers that the caller receives, in order."""
        return tuple(buffer for buffer in self.buffers if buffer.role is Role.OUTPUT)

    @cached_property
    def buffer(self) -> dict[str, Buffer]:
        """The buffers by name."""
        return {buffer.name: buffer for buffer in self.buffers}

    @cached_property
    def function(self) -> dict[str, Function]:
        """The functions by name."""
        return {function.name: function for function in self.functions}

    def _fields(self) -> tuple[object, ...]:
        return tuple(getattr(self, each.name) for each in fields(self))

    @cached_property
    def _hash(self) -> int:
        return hash(self._fields())

    def __hash__(self) -> int:
        # Programs key the caches of every call, so the tree is hashed once.
        return self._hash

    def __reduce__(self) -> tuple[object, ...]:
        # The remembered hash would be wrong in another process.
        return Program, self._fields()
