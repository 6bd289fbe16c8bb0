"""How each pass declares its buffers. A WGSL array has one element type; an IR buffer has views."""

from dataclasses import dataclass

from vyre.ir import nodes as n
from vyre.ir.tree import reach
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


def needs_storage_fence(program: n.Program, kernel: n.Pass) -> bool:
    """Whether a write to storage can come before a barrier, which must then publish it too."""
    written = False
    for stmt in kernel.body:
        nodes = list(reach([stmt], program.function))
        written |= any(
            isinstance(node, n.Store | n.Atomic) and not program.buffer[node.buffer].role.local
            for node in nodes
        )
        if written and any(isinstance(node, n.Barrier) for node in nodes):
            return True
    return False
