"""Elementwise ops that follow one another, as one function of their operands."""

from collections.abc import Sequence
from dataclasses import dataclass

from vyre.frontend import requirements
from vyre.frontend.statements import op_function
from vyre.frontend.unit import Linker
from vyre.ir import nodes as n
from vyre.ir.blocks import as_element
from vyre.ir.builder import Builder
from vyre.ir.passes.chains import Chain, Source
from vyre.ir.types import Type
from vyre.spec.definition import Definition, Setting


@dataclass(frozen=True)
class Link:
    """An op of a chain. Its `args` count through the operands, and then the earlier links."""

    op: Definition
    settings: tuple[tuple[str, Setting], ...]
    args: tuple[int, ...]


def chain_of(
    linker: Linker, links: Sequence[Link], operands: tuple[Source | n.Expr, ...], count: n.Expr
) -> Chain:
    """Adds the chain's function to a program. Constants stay in its body, to be folded there."""
    code, names = Builder(linker.names), linker.names
    args = tuple(n.Var(names.fresh("element"), operand.type.loaded) for operand in operands)
    values: list[n.Expr] = [
        operand if isinstance(operand, n.Literal) else arg
        for operand, arg in zip(operands, args, strict=True)
    ]
    position, checked = n.Var(names.fresh("position"), Type.U32), False
    for link in links:
        settings = dict(link.settings)
        types = (link.op.input_type(port, settings) for port in link.op.inputs)
        given = tuple(as_element(values[k], t) for k, t in zip(link.args, types, strict=True))
        function = op_function(linker, link.op, settings)
        for statement in requirements.checks(linker, link.op, settings, given, position):
            code.emit(statement)
            checked = True
        values.append(code.let(link.op.python_name, n.Call(function.name, given, function.result)))
    args += (position,) if checked else ()
    body = (*code.statements, n.Return(values[-1]))
    linker.functions.append(n.Function(names.fresh("chain"), args, values[-1].type, body))
    return Chain(linker.functions[-1], operands, count, checked)
