"""Elementwise chains: the pass that maps one over arrays, and its fusion into an op's loads."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from vyre.ir import nodes as n
from vyre.ir import tree
from vyre.ir.blocks import as_element, load_block, pack, store_block
from vyre.ir.builder import TEMPORARY, Builder, Names
from vyre.ir.operators import apply, ceil_div, u32
from vyre.ir.passes.blockwise import in_a_loop
from vyre.ir.passes.debugging import heard_only_if
from vyre.ir.types import Type

BLOCK = 4
"""Elements an invocation: 16 bytes of each U32 operand, which saturates a GPU's memory."""


class Elements(Protocol):
    """Code that stands for the contents of an input."""

    @property
    def count(self) -> n.Expr:
        """How many elements there are."""

    def within(self, code: Builder, block: n.Expr, inside: Sequence[n.Expr]) -> Sequence[n.Expr]:
        """Returns a block of `len(inside)` elements, with zero for each that is not inside."""


@dataclass(frozen=True)
class Source:
    """An input that has an element for each of a chain's."""

    buffer: str
    type: Type


@dataclass(frozen=True)
class Stage:
    """A function of a chain. Its `args` count through the operands, and then the earlier stages."""

    function: n.Function
    args: tuple[int, ...]
    checked: bool = False
    """Whether `function` also takes the element's position, at which it may report a failure."""
    looped: bool = False
    """Whether it is too long to be copied for each element of a block."""
    estimate: n.Function | None = None
    debugs: bool = False
    """Whether it prints or asserts, which it must not do for the zeros past the end."""


@dataclass(frozen=True)
class Chain:
    """`count` elements, each of them what the last stage makes of one element of every operand."""

    stages: tuple[Stage, ...]
    operands: tuple[Source | n.Expr, ...]
    count: n.Expr

    def elements(self, code: Builder, block: n.Expr, size: int) -> Sequence[n.Expr]:
        """The `size` elements from `block * size` on."""
        columns = [_column(code, operand, block, size) for operand in self.operands]
        for stage in self.stages:
            given = [columns[k] for k in stage.args]
            if stage.checked:
                given.append(self._places(block, size))
            rows, function = [*zip(*given, strict=True)], stage.function
            around = partial(self._heard, stage, code, block, size)
            if stage.looped:
                columns.append(in_a_loop(code, function, stage.estimate, rows, around))
                continue
            results = []
            for k, row in enumerate(rows):
                with around(u32(k)):
                    results.append(code.let(TEMPORARY, n.Call(function.name, row, function.result)))
            columns.append(results)
        return columns[-1]

    def within(self, code: Builder, block: n.Expr, inside: Sequence[n.Expr]) -> Sequence[n.Expr]:
        """As in Elements."""
        return zero_outside(self.elements(code, block, len(inside)), inside)

    def _heard(
        self, stage: Stage, code: Builder, block: n.Expr, size: int, k: n.Expr
    ) -> AbstractContextManager[None]:
        """Surrounds a stage's call for element `k` of a block, which may be far out of bounds."""
        if not stage.debugs:
            return nullcontext()
        first = apply("mul", apply("min", block, u32(Type.U32.max // size)), u32(size))
        position = apply("add", first, k)
        return heard_only_if(code, apply("lt", position, self.count), position)

    def _places(self, block: n.Expr, size: int) -> list[n.Expr]:
        """The zeros that are loaded past the end get the position at which nothing is reported."""
        nowhere, positions = u32(Type.U32.max), _positions(block, size)
        return [apply("select", apply("lt", at, self.count), at, nowhere) for at in positions]


def zero_outside(values: Sequence[n.Expr], inside: Sequence[n.Expr]) -> list[n.Expr]:
    """Returns the values, with zero for each that is not inside."""
    pairs = zip(inside, values, strict=True)
    return [apply("select", is_inside, x, n.Literal(0, x.type)) for is_inside, x in pairs]


def _positions(block: n.Expr, size: int) -> list[n.Expr]:
    return [apply("add", apply("mul", block, u32(size)), u32(k)) for k in range(size)]


def _column(code: Builder, operand: Source | n.Expr, block: n.Expr, size: int) -> Sequence[n.Expr]:
    if not isinstance(operand, Source):
        return [operand] * size
    return load_block(code, operand.buffer, operand.type, block, size)


def map_pass(names: Names, chain: Chain, output: str, type: Type, group_size: int) -> n.Pass:
    """The pass that writes a chain's elements to `output`."""
    code, block = Builder(names), n.Id("global_id")
    # Estimates have many constants, which the elements of an invocation share.
    size = 2 * BLOCK if type.size < 8 and any(each.estimate for each in chain.stages) else BLOCK
    store_block(code, output, type, block, chain.elements(code, block, size))
    groups = ceil_div(chain.count, u32(size * group_size))
    return n.Pass(names.fresh("main"), group_size, groups, tuple(code.statements))


def fuse_input(program: n.Program, name: str, chain: Chain, names: Names) -> n.Program:
    """Returns the program without its input `name`, whose elements the chain now computes.

    The chain's buffers, parameters and functions are in the program already.
    """
    fused = redirect_loads(program, name, chain, names)
    return replace(fused, buffers=tuple(each for each in fused.buffers if each.name != name))


def redirect_loads(program: n.Program, name: str, source: Elements, names: Names) -> n.Program:
    """Returns the program with each load of an input, and its length, taken from `source`.

    The input's `widest_loads` must not be 0.
    """
    type = program.buffer[name].type
    readers: dict[Type, n.Function] = {}

    def change(expr: n.Expr) -> n.Expr:
        expr = tree.map_operands(expr, change)
        if isinstance(expr, n.Length) and expr.buffer == name:
            return source.count
        if isinstance(expr, n.Load) and expr.buffer == name:
            if expr.view not in readers:
                readers[expr.view] = _reader(names, source, name, type, expr.view)
            return n.Call(readers[expr.view].name, (expr.index,), expr.type)
        return expr

    changed = tree.map_program(program, change, lambda body: tree.map_block(body, change))
    return replace(changed, functions=(*changed.functions, *readers.values()))


def widest_loads(program: n.Program) -> dict[str, int]:
    """Returns the most elements that one load of each input takes, or 0 for part of one."""
    loads = {(x.buffer, x.view) for x in tree.all_nodes(program) if isinstance(x, n.Load)}
    found = {}
    for each in program.inputs:
        widths = {view.size // each.type.size for name, view in loads if name == each.name}
        found[each.name] = 0 if 0 in widths else max(widths, default=1)
    return found


def _reader(names: Names, source: Elements, name: str, type: Type, view: Type) -> n.Function:
    code, block = Builder(names), n.Var(names.fresh("block"), Type.U32)
    size = view.size // type.size
    # Past the end a load gives zero, whatever the source finds there.
    first = apply("mul", apply("min", block, ceil_div(source.count, u32(size))), u32(size))
    left = code.let("left", apply("sub", source.count, apply("min", first, source.count)))
    found = source.within(code, block, [apply("lt", u32(k), left) for k in range(size)])
    values = [code.let(TEMPORARY, as_element(each, type)) for each in found]
    body = (*code.statements, n.Return(pack(values, view, type)))
    return n.Function(names.fresh(f"read_{name}"), (block,), view.loaded, body)
