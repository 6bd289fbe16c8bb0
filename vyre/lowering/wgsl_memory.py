"""How each pass declares its buffers. A WGSL array has one element type; an IR buffer has views."""

from collections.abc import Collection
from dataclasses import dataclass

from vyre.ir import nodes as n
from vyre.ir.tree import operands, reach, walk
from vyre.lowering.wgsl_spellings import WORDS

FIRST_BINDING = 2
"""The parameters and the status words come first."""
_ACCESSES = (n.Load, n.Store, n.Atomic)


@dataclass(frozen=True)
class Cells:
    """A buffer as an array of `size`-byte cells."""

    buffer: n.Buffer
    binding: int
    size: int
    atomic: bool
    written: bool

    @property
    def type(self) -> str:
        """The WGSL type of a cell."""
        return "atomic<u32>" if self.atomic else WORDS[self.size]

    @property
    def count(self) -> int:
        """The cells of a workgroup or private array, padded like all memory to 16 bytes."""
        return -(-self.buffer.fixed_bytes // 16) * 16 // self.size


def plan_cells(program: n.Program, kernel: n.Pass) -> dict[str, Cells]:
    """The cells of each buffer that a pass touches.

    They are as wide as the widest load, but no wider than the narrowest store, because writing part
    of a vector may rewrite all of it. For the same reason, parts of words are stored by atomics.
    """
    loads: dict[str, set[int]] = {}
    stores: dict[str, set[int]] = {}
    for node in reach(kernel.body, program.function):
        if isinstance(node, n.Load):
            loads.setdefault(node.buffer, set()).add(node.view.size)
        elif isinstance(node, n.Store | n.Atomic):
            stores.setdefault(node.buffer, set()).add(
                node.view.size if type(node) is n.Store else 1
            )
    plan = {}
    for binding, buffer in enumerate(program.buffers, FIRST_BINDING):
        if written := stores.get(buffer.name):
            plan[buffer.name] = Cells(buffer, binding, max(4, min(written)), min(written) < 4, True)
        elif read := loads.get(buffer.name):
            plan[buffer.name] = Cells(buffer, binding, max(4, *read), False, False)
    return plan


def fenced_barriers(program: n.Program, kernel: n.Pass, changing: Collection[str]) -> set[int]:
    """The `id` of each barrier that may be the first after an access to the `changing` buffers.

    Only those must order storage too, which costs far more than the barrier does.
    """
    fenced: set[int] = set()
    known: dict[tuple[int, bool], tuple[bool, bool]] = {}

    def call(name: str, pending: bool) -> bool:
        return any(follow(program.function[name].body, pending))

    def follow(body: n.Block, pending: bool) -> tuple[bool, bool]:
        """Whether an access may be unordered at the block's end, and at a break or return in it."""
        if (key := (id(body), pending)) in known:
            return known[key]
        at_exit = False
        for stmt in body:
            nodes = [stmt, *walk(operands(stmt))]
            pending |= any(isinstance(x, _ACCESSES) and x.buffer in changing for x in nodes)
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
                    pending, at_exit = arms[0][0] or arms[1][0], at_exit or arms[0][1] or arms[1][1]
                case n.Loop():
                    ends = follow(stmt.body, pending)
                    ends = follow(stmt.body, pending or ends[0])
                    pending, at_exit = pending or any(ends), at_exit or ends[1]
        known[key] = pending, at_exit
        return known[key]

    follow(kernel.body, False)
    return fenced
