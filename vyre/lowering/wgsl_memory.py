"""How each pass declares its buffers. A WGSL array has one element type; an IR buffer has views."""

from dataclasses import dataclass
from functools import cache

from vyre.ir import nodes as n
from vyre.ir.tree import Node, operands, reach, walk
from vyre.lowering.wgsl_spellings import WORDS

FIRST_BINDING = 2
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


def fenced_barriers(program: n.Program, kernel: n.Pass) -> set[int]:
    """The `id` of each barrier that may be the first after a write to storage.

    Only those must publish such writes, which costs far more than the barrier does.
    """
    fenced: set[int] = set()

    @cache
    def call(name: str, written: bool) -> bool:
        return any(follow(program.function[name].body, written))

    def follow(body: n.Block, written: bool) -> tuple[bool, bool]:
        """Whether a write may be unpublished at the block's end, and at a break or return in it."""
        at_exit = False
        for stmt in body:
            nodes = [stmt, *walk(operands(stmt))]
            written |= any(_writes_storage(program, node) for node in nodes)
            called = [node.function for node in nodes if isinstance(node, n.Call)]
            written |= any(call(name, False) for name in called)
            for name in called:
                call(name, written)
            match stmt:
                case n.Barrier() if written:
                    fenced.add(id(stmt))
                    written = False
                case n.Break() | n.Return():
                    at_exit |= written
                case n.If():
                    arms = follow(stmt.then, written), follow(stmt.otherwise, written)
                    written, at_exit = arms[0][0] or arms[1][0], at_exit or arms[0][1] or arms[1][1]
                case n.Loop():
                    ends = follow(stmt.body, written)
                    ends = follow(stmt.body, True) if ends[0] and not written else ends
                    written, at_exit = written or any(ends), at_exit or ends[1]
        return written, at_exit

    follow(kernel.body, False)
    return fenced


def _writes_storage(program: n.Program, node: Node) -> bool:
    if isinstance(node, n.Store) or (isinstance(node, n.Atomic) and node.op != "load"):
        return not program.buffer[node.buffer].role.local
    return False
