"""Elementwise chains: the pass that maps one over arrays, and its fusion into an op's loads."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.blocks import as_element, load_block, pack, store_block
from vyre.ir.builder import TEMPORARY, Builder, Names
from vyre.ir.operators import apply, ceil_div, u32
from vyre.ir.types import Type

BLOCK = 4
"""Elements an invocation: 16 bytes of each U32 operand, which saturates a GPU's memory."""


@dataclass(frozen=True)
class Axis:
    """An axis of the result: its extent, a window's first index on it, and an operand's stride."""

    extent: n.Param
    start: n.Param
    stride: n.Param


@dataclass(frozen=True)
class Source:
    """An array that a chain reads. With `axes`, innermost first, it is broadcast along them."""

    buffer: str
    type: Type
    axes: tuple[Axis, ...] | None = None


@dataclass(frozen=True)
class Chain:
    """`count` elements, each of them `function` of one element of every operand."""

    function: n.Function
    operands: tuple[Source | n.Expr, ...]
    count: n.Expr
    checked: bool = False
    """Whether `function` also takes the element's position, at which it may report a failure."""

    def elements(self, code: Builder, block: n.Expr, size: int) -> list[n.Expr]:
        """The `size` elements from `block * size` on."""
        columns = [_column(code, operand, block, size) for operand in self.operands]
        name, type = self.function.name, self.function.result
        if not self.checked:
            return [n.Call(name, row, type) for row in zip(*columns, strict=True)]
        # The zeros that are loaded past the end get the position at which nothing is reported.
        nowhere, positions = u32(Type.U32.max), _positions(block, size)
        places = [apply("select", apply("lt", at, self.count), at, nowhere) for at in positions]
        rows = zip(*columns, places, strict=True)
        return [code.let(TEMPORARY, n.Call(name, row, type)) for row in rows]


def _positions(block: n.Expr, size: int) -> list[n.Expr]:
    return [apply("add", apply("mul", block, u32(size)), u32(k)) for k in range(size)]


def _column(code: Builder, operand: Source | n.Expr, block: n.Expr, size: int) -> Sequence[n.Expr]:
    if not isinstance(operand, Source):
        return [operand] * size
    if operand.axes is None:
        return load_block(code, operand.buffer, operand.type, block, size)
    indexes = [_broadcast_index(code, operand.axes, at) for at in _positions(block, size)]
    return [n.Load(operand.buffer, index, operand.type) for index in indexes]


def _broadcast_index(code: Builder, axes: Sequence[Axis], position: n.Expr) -> n.Expr:
    """Adds `position` to the window's start digit by digit, so that no sum needs 64 bits."""
    index: n.Expr = u32(0)
    for axis in axes:
        total = code.let(TEMPORARY, apply("add", position, axis.start))
        offset = apply("mul", apply("mod", total, axis.extent), axis.stride)
        index = code.let(TEMPORARY, apply("add", index, offset))
        position = apply("div", total, axis.extent)
    return index


def map_pass(names: Names, chain: Chain, output: str, type: Type, group_size: int) -> n.Pass:
    """The pass that writes a chain's elements to `output`."""
    code, block = Builder(names), n.Id("global_id")
    store_block(code, output, type, block, chain.elements(code, block, BLOCK))
    groups = ceil_div(chain.count, u32(BLOCK * group_size))
    return n.Pass(names.fresh("main"), group_size, groups, tuple(code.statements))


def fuse_input(program: n.Program, name: str, chain: Chain, names: Names) -> n.Program:
    """The program without its input `name`: wherever it loaded from that, it computes the chain.

    The chain's buffers, parameters and functions are in the program already. Each load of the
    input is through a view at least as wide as its elements.
    """
    type = program.buffer[name].type
    readers: dict[Type, n.Function] = {}

    def change(expr: n.Expr) -> n.Expr:
        expr = tree.map_operands(expr, change)
        if isinstance(expr, n.Length) and expr.buffer == name:
            return chain.count
        if isinstance(expr, n.Load) and expr.buffer == name:
            if expr.view not in readers:
                readers[expr.view] = _reader(names, chain, name, type, expr.view)
            return n.Call(readers[expr.view].name, (expr.index,), expr.type)
        return expr

    def step(old: n.Step) -> n.Step:
        if isinstance(old, n.Pass):
            return replace(old, groups=change(old.groups), body=tree.map_block(old.body, change))
        if isinstance(old, n.Repeat):
            return replace(old, times=change(old.times), steps=tuple(map(step, old.steps)))
        return old

    steps = tuple(map(step, program.steps))
    functions = [replace(f, body=tree.map_block(f.body, change)) for f in program.functions]
    buffers = [
        replace(buffer, length=change(buffer.length) if buffer.length else None)
        for buffer in program.buffers
        if buffer.name != name
    ]
    return replace(
        program,
        buffers=tuple(buffers),
        steps=steps,
        functions=(*functions, *readers.values()),
        requirements=tuple(replace(r, condition=change(r.condition)) for r in program.requirements),
    )


def can_fuse_input(program: n.Program, name: str) -> bool:
    """Whether no load of an input takes only part of an element."""
    return all(
        node.view.size >= program.buffer[name].type.size
        for node in tree.all_nodes(program)
        if isinstance(node, n.Load) and node.buffer == name
    )


def _reader(names: Names, chain: Chain, name: str, type: Type, view: Type) -> n.Function:
    code, block = Builder(names), n.Var(names.fresh("block"), Type.U32)
    size, zero = view.size // type.size, n.Literal(0, type.loaded)
    # Past the end a load gives zero, whatever the chain makes of the zeros that it reads there.
    first = apply("mul", apply("min", block, ceil_div(chain.count, u32(size))), u32(size))
    left = code.let("left", apply("sub", chain.count, apply("min", first, chain.count)))
    values = [
        code.let(
            TEMPORARY, apply("select", apply("lt", u32(k), left), as_element(value, type), zero)
        )
        for k, value in enumerate(chain.elements(code, block, size))
    ]
    body = (*code.statements, n.Return(pack(values, view, type)))
    return n.Function(names.fresh(f"fused_{name}"), (block,), view.loaded, body)
