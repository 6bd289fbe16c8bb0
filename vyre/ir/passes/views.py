"""Makes a program read an input through strides, so that a view needs no copy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.blocks import load_block
from vyre.ir.builder import TEMPORARY, Builder, Names
from vyre.ir.operators import apply, u32
from vyre.ir.passes.chains import redirect_loads, zero_outside
from vyre.ir.types import Type


@dataclass(frozen=True)
class Access:
    """All that a program knows of a view. The extents and strides are parameters."""

    axes: int
    block: Literal["contiguous", "repeated", "scattered"]
    """Where the elements of one load are: side by side and aligned, all in one place, or apart."""


@dataclass(frozen=True)
class _View:
    buffer: n.Buffer
    access: Access
    parameters: Sequence[n.Param]

    @property
    def count(self) -> n.Expr:
        return self.parameters[0]

    def within(self, code: Builder, block: n.Expr, inside: Sequence[n.Expr]) -> Sequence[n.Expr]:
        name, type, size = self.buffer.name, self.buffer.type, len(inside)
        start = code.let("start", apply("mul", block, u32(size)))
        if self.access.block != "scattered":
            return zero_outside(self._block(code, start, size), inside)
        # To choose between a value and zero would wait for the load, so this chooses its index.
        indexes = [self._index(code, apply("add", start, u32(k))) for k in range(size)]
        pairs = zip(inside, indexes, strict=True)
        return [n.Load(name, apply("select", *pair, u32(Type.U32.max)), type) for pair in pairs]

    def _block(self, code: Builder, start: n.Expr, size: int) -> Sequence[n.Expr]:
        name, type = self.buffer.name, self.buffer.type
        index = self._index(code, start)
        if self.access.block == "repeated":
            return [code.let("element", n.Load(name, index, type))] * size
        return load_block(code, name, type, apply("div", index, u32(size)), size)

    def _index(self, code: Builder, position: n.Expr) -> n.Expr:
        """Adds `position` to the window's start digit by digit, so that no sum needs 64 bits."""
        _, first, outer_stride, *inner = self.parameters
        index: n.Expr = first
        for extent, stride, start in zip(inner[::3], inner[1::3], inner[2::3], strict=True):
            total = code.let(TEMPORARY, apply("add", position, start))
            offset = apply("mul", apply("mod", total, extent), stride)
            index = code.let(TEMPORARY, apply("add", index, offset))
            position = apply("div", total, extent)
        return code.let("index", apply("add", index, apply("mul", position, outer_stride)))


def read_through(program: n.Program, name: str, access: Access) -> tuple[n.Program, list[str]]:
    """Returns a program whose input `name` holds the memory of a view, and its new parameters.

    Those are the number of elements, the index that the walk starts from, and the outermost stride.
    Each other axis follows, innermost first, with its extent, its stride and the first position
    on it. Indexes wrap in 32 bits, which is how a stride can be negative.
    """
    names = Names(tree.declared_names(program))
    parts = ["count", "first", "stride", *["extent", "stride", "start"] * (access.axes - 1)]
    added = tuple(n.Param(names.fresh(f"{name}_{part}"), Type.U32) for part in parts)
    program = replace(program, parameters=program.parameters + added)
    view = _View(program.buffer[name], access, added)
    return redirect_loads(program, name, view, names), [each.name for each in added]
