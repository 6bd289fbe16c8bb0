"""Elementwise ops that follow one another, as functions of their operands."""

from collections.abc import Sequence
from dataclasses import dataclass

from vyre.frontend import requirements
from vyre.frontend.settings import find_variant, is_long
from vyre.frontend.statements import op_function
from vyre.frontend.unit import Linker
from vyre.ir import nodes as n
from vyre.ir.blocks import as_element
from vyre.ir.builder import Builder
from vyre.ir.passes.chains import Chain, Source, Stage
from vyre.ir.types import Type
from vyre.spec.definition import Definition, Setting


@dataclass(frozen=True)
class Link:
    """An op of a chain. Its `args` count through the operands, and then the earlier links."""

    op: Definition
    settings: tuple[tuple[str, Setting], ...]
    args: tuple[int, ...]
    variant: str | None = None

    @property
    def is_long(self) -> bool:
        """Whether the op's kernel is too long to be copied for each element of a block."""
        return is_long(self.op, dict(self.settings))


def chain_of(
    linker: Linker, links: Sequence[Link], operands: tuple[Source | n.Expr, ...], count: n.Expr
) -> Chain:
    """Adds a chain's functions to a program: one in all, or if any op is long, one for each op."""
    if not any(link.is_long for link in links):
        return Chain((_joined(linker, links, operands),), operands, count)
    stages: list[Stage] = []
    known = [*operands]
    for link in links:
        stages.append(stage_of(linker, link) if link.is_long else _joined(linker, [link], known))
        known.append(n.Var("", stages[-1].function.result))
    return Chain(tuple(stages), operands, count)


def stage_of(linker: Linker, link: Link) -> Stage:
    """Returns the stage of one op that checks no operand."""
    settings, variant = dict(link.settings), find_variant(link.op, link.variant)
    kernel = op_function(linker, link.op, settings)
    estimate = op_function(linker, link.op, settings, variant) if variant else None
    debugs = linker.debugs((*kernel.body, *(estimate.body if estimate else ())))
    return Stage(kernel, link.args, looped=link.is_long, estimate=estimate, debugs=debugs)


def _joined(linker: Linker, links: Sequence[Link], known: Sequence[Source | n.Expr]) -> Stage:
    """Returns links as one function of the values that they use. Constants stay in its body."""
    code, names = Builder(linker.names), linker.names
    used = sorted({k for link in links for k in link.args if k < len(known)})
    args = {k: n.Var(names.fresh("element"), known[k].type.loaded) for k in used}
    values: dict[int, n.Expr] = {
        k: each if isinstance(each := known[k], n.Literal) else arg for k, arg in args.items()
    }
    position, checked = n.Var(names.fresh("position"), Type.U32), False
    for place, link in enumerate(links, len(known)):
        settings = dict(link.settings)
        types = (link.op.input_type(port, settings) for port in link.op.inputs)
        given = tuple(as_element(values[k], t) for k, t in zip(link.args, types, strict=True))
        function = op_function(linker, link.op, settings)
        for statement in requirements.checks(linker, link.op, settings, given, position):
            code.emit(statement)
            checked = True
        result = code.let(link.op.python_name, n.Call(function.name, given, function.result))
        values[place] = result
    formal = (*args.values(), *[position] * checked)
    body = (*code.statements, n.Return(result))
    linker.functions.append(n.Function(names.fresh("chain"), formal, result.type, body))
    return Stage(linker.functions[-1], tuple(used), checked=checked, debugs=linker.debugs(body))
