"""A program that notes which way each branch goes, and how near each comparison is to a tie."""

import ast
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from vyre.frontend import values as v
from vyre.frontend.arguments import at_run_time
from vyre.frontend.values import Value
from vyre.ir import nodes as n
from vyre.ir.operators import apply, u32
from vyre.ir.types import INTEGERS, Type
from vyre_conform.search.forms import Form
from vyre_conform.search.instrumenting import FormLinker, InstrumentingFrame, changed, known
from vyre_conform.search.sources import Source

PLACE_BITS = 24
"""A mark holds a score, above this many bits that say which invocation made it."""
_COPIES = 2
"""How many of the copies that unrolling makes of a comparison get a probe."""


class Goal(NamedTuple):
    """One way for a condition to come out."""

    source: Source
    span: tuple[int, int]
    outcome: bool | str
    """The way that a branch goes, or for a comparison "less", "equal" or "greater"."""


def probed(form: Form) -> tuple[n.Program, list[Goal]]:
    """Returns the program and its goals. Its first output has the best mark for each of those."""
    linker = _ProbeLinker(form)
    marks, *others = (program := form.build(linker)).buffers
    sized = replace(marks, length=u32(len(linker.goals)))
    return replace(program, buffers=(sized, *others)), [*linker.goals]


class _ProbeFrame(InstrumentingFrame):
    def branch(self, source: Source, test: ast.expr, condition: n.Expr) -> n.Expr:
        ways = {True: condition, False: apply("not", condition)}
        self._mark(source, test, ways, u32(1))
        return condition

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Compare(left, [op], [right]) if not isinstance(op, ast.In | ast.NotIn):
                a, b = self.operands([left, right])
                sides = {"left": known(a, left), "comparators": [known(b, right)]}
                result = super().value(changed(node, **sides))
                type = v.common_type([a, b])
                if (source := self.source) and at_run_time(result) and type in INTEGERS:
                    self._compared(source, node, v.typed(a, type), v.typed(b, type))
                return result
        return super().value(node)

    def _compared(self, source: Source, node: ast.expr, a: n.Expr, b: n.Expr) -> None:
        copies = self._linker.copies
        copies[source, source.span(node)] += 1
        if copies[source, source.span(node)] <= _COPIES:
            gap = apply(
                "cast", apply("sub", apply("max", a, b), apply("min", a, b)), to=a.type.unsigned
            )
            nearness = apply("add", apply("cast", apply("clz", gap), to=Type.U32), u32(1))
            names = {"less": "lt", "equal": "eq", "greater": "gt"}
            self._mark(source, node, {k: apply(op, a, b) for k, op in names.items()}, nearness)

    def _mark(
        self,
        source: Source,
        node: ast.expr,
        ways: dict[bool, n.Expr] | dict[str, n.Expr],
        score: n.Expr,
    ) -> None:
        code, goals, marks = self.code, self._linker.goals, self._linker.marks
        slot: n.Expr | None = None
        for outcome, holds in ways.items():
            number = u32(goals.setdefault(Goal(source, source.span(node), outcome), len(goals)))
            slot = number if slot is None else apply("select", holds, number, slot)
        assert slot
        slot, score = (
            code.let("goal", slot),
            code.let("score", apply("shl", score, u32(PLACE_BITS))),
        )
        mark = apply("or", score, apply("and", n.Id("global_id"), u32((1 << PLACE_BITS) - 1)))
        is_better = apply("gt", score, n.Load(marks, slot, Type.U32))
        code.emit(n.If(is_better, (n.Effect(n.Atomic("max", marks, (slot, mark))),)))

    @property
    def _linker(self) -> "_ProbeLinker":
        assert isinstance(self.unit.linker, _ProbeLinker)
        return self.unit.linker


class _ProbeLinker(FormLinker):
    frame_type = _ProbeFrame

    def __init__(self, form: Form) -> None:
        super().__init__(form)
        self.marks = self.buffer("marks", Type.U32, n.Role.OUTPUT, u32(0)).name
        self.goals: dict[Goal, int] = {}
        self.copies: Counter[object] = Counter()
