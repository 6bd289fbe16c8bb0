"""How each pass declares its buffers. A WGSL array has one element type; an IR buffer has views."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from vyre.codegen.bounds import grain
from vyre.codegen.dialect import spell
from vyre.codegen.wgsl.spellings import WORDS
from vyre.ir import nodes as n
from vyre.ir.tree import ACCESSES, operands, reach, walk

_FIRST_BINDING = 2
"""The parameters and the status words come first."""


@dataclass(frozen=True)
class Cells:
    """A buffer as an array of `size`-byte cells."""

    buffer: n.Buffer
    binding: int
    size: int
    atomic: bool
    written: bool

    @property
    def grain(self) -> int:
        """The widest load that needs no mask."""
        return grain(self.buffer)

    @property
    def type(self) -> str:
        """The WGSL type of a cell."""
        return "atomic<u32>" if self.atomic else WORDS[self.size]

    @property
    def count(self) -> int:
        """The cells of a workgroup or private array, padded like all memory to 16 bytes."""
        return -(-self.buffer.fixed_bytes // 16) * 16 // self.size


@dataclass(frozen=True)
class Exchange:
    """The workgroup array that collectives go through, with a cell for each invocation."""

    name: str
    cell_type: str
    count: int
    row: int | None
    """The cells in a row, if the array has rows so that one load can read several cells."""

    @property
    def type(self) -> str:
        """The WGSL type of the array."""
        if self.row is None:
            return f"array<{self.cell_type}, {self.count}>"
        return f"array<array<{self.cell_type}, {self.row}>, {self.count // self.row}>"

    def cell(self, index: str) -> str:
        """The cell at an index that counts through all rows."""
        if self.row is None:
            return f"{self.name}[{index}]"
        return self.name + spell(f"[{{0}} / {self.row}u][{{0}} % {self.row}u]", [index])


def plan_cells(program: n.Program, kernel: n.Pass) -> dict[str, Cells]:
    """The cells of each buffer that a pass touches.

    They are as wide as the widest load, but no wider than the narrowest store, because writing part
    of a vector may rewrite all of it. For the same reason, parts of words are stored by atomics.
    """
    loads: dict[str, set[int]] = {}
    stores: dict[str, set[int]] = {}
    atomics: set[str] = set()
    for node in reach(kernel.body, program.function):
        if isinstance(node, n.Load):
            loads.setdefault(node.buffer, set()).add(node.view.size)
        elif isinstance(node, n.Store):
            stores.setdefault(node.buffer, set()).add(node.view.size)
        elif isinstance(node, n.Atomic):
            atomics.add(node.buffer)
    plan = {}
    for binding, buffer in enumerate(program.buffers, _FIRST_BINDING):
        name = buffer.name
        if name in atomics or (name in stores and min(stores[name]) < 4):
            plan[name] = Cells(buffer, binding, 4, atomic=True, written=True)
        elif name in stores:
            plan[name] = Cells(buffer, binding, min(stores[name]), atomic=False, written=True)
        elif name in loads:
            plan[name] = Cells(buffer, binding, max(4, *loads[name]), atomic=False, written=False)
    return plan


class _Pending(NamedTuple):
    """Whether an access may be unordered at a block's end, and at a break or a return in it."""

    at_end: bool
    at_exit: bool


def fenced_barriers(program: n.Program, kernel: n.Pass, changing: Collection[str]) -> set[int]:
    """The `id` of each barrier that may be the first after an access to the `changing` buffers.

    Only those must order storage too, which costs far more than the barrier does.
    """
    fenced: set[int] = set()
    known: dict[tuple[int, bool], _Pending] = {}

    def call(name: str, pending: bool) -> bool:
        return any(follow(program.function[name].body, pending))

    def follow(body: n.Block, pending: bool) -> _Pending:
        if (key := (id(body), pending)) in known:
            return known[key]
        at_exit = False
        for stmt in body:
            nodes = [stmt, *walk(operands(stmt))]
            pending |= any(isinstance(x, ACCESSES) and x.buffer in changing for x in nodes)
            called = [node.function for node in nodes if isinstance(node, n.Call)]
            pending |= any(call(name, False) for name in called)
            for name in called:
                call(name, pending)
            match stmt:
                case n.Barrier() if pending:
                    fenced.add(id(stmt))
                    pending = False
                case n.Break() | n.Return():
                    at_exit |= pending
                case n.If():
                    arms = follow(stmt.then, pending), follow(stmt.otherwise, pending)
                    pending = any(arm.at_end for arm in arms)
                    at_exit |= any(arm.at_exit for arm in arms)
                case n.Loop():
                    first_trip = follow(stmt.body, pending)
                    any_trip = follow(stmt.body, pending or first_trip.at_end)
                    pending |= any_trip.at_end or any_trip.at_exit
                    at_exit |= any_trip.at_exit
        known[key] = _Pending(pending, at_exit)
        return known[key]

    follow(kernel.body, False)
    return fenced
