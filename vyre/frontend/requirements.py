"""The requirements of an elementwise op, which every element of its operands must meet.

The op's kernel stays a pure function. Its requirements are checked beside it, by the pass that
calls it, and only while the op's parameter `errors` is "raise".
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from vyre.errors import Location
from vyre.frontend import values as v
from vyre.frontend.expressions import Local
from vyre.frontend.statements import Frame
from vyre.frontend.unit import Linker, Unit
from vyre.ir import nodes as n
from vyre.spec import source
from vyre.spec.definition import Definition, Setting


class Condition(NamedTuple):
    """A requirement on one set of operands. `holds` is a bool if it is known at compile time."""

    statements: Sequence[n.Stmt]
    holds: bool | n.Expr
    failure: n.Failure


def conditions(
    linker: Linker, op: Definition, settings: Mapping[str, Setting], operands: Sequence[n.Expr]
) -> Iterator[Condition]:
    """The requirements that these operands may break."""
    if not op.checks_elements(settings):
        return
    unit = Unit(linker, op, settings)
    unit.read_helpers()
    unit.read(op.kernel, "kernel")
    for k, each in enumerate(op.requirements):
        frame = (linker.frame_type or Frame)(
            unit, origin := f"{unit.prefix}requirements.{k}.condition"
        )
        frame.locals = {port.name: Local(x) for port, x in zip(op.inputs, operands, strict=True)}
        frame.code.at = Location(origin)
        with v.placing(Location(origin)):
            holds = v.truth(frame.value(source.parse_expression(each.condition, origin)))
        if holds is not True:
            yield Condition(frame.code.statements, holds, each.failure)


def checks(
    linker: Linker,
    op: Definition,
    settings: Mapping[str, Setting],
    operands: Sequence[n.Expr],
    position: n.Expr,
) -> Iterator[n.Stmt]:
    """The statements that report each broken requirement at `position`."""
    for statements, holds, failure in conditions(linker, op, settings, operands):
        yield from statements
        yield n.If(v.typed(holds), (), (linker.report(failure, position),))
