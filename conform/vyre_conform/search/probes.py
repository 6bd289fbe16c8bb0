"""A program that notes which way each branch goes, and how near each comparison is to a tie."""

import ast
from collections import Counter
from collections.abc import Iterable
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
_OUTCOMES = {"less": "lt", "equal": "eq", "greater": "gt"}
_SMALL_DIVISOR = 256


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
                    self._compared(source, node, v.typed(a, type), v.typed(b, type), _OUTCOMES)
                return result
            case ast.BinOp(left, ast.Mod(), right):
                a, b = self.operands([left, right])
                sides = {"left": known(a, left), "right": known(b, right)}
                return self._remainder(node, super().value(changed(node, **sides)), b)
        return super().value(node)

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.AugAssign(ast.Name() as target, ast.Mod() as op, right):
                value = ast.copy_location(ast.BinOp(target, op, right), node)
                node = ast.copy_location(ast.Assign([target], value), node)
        super().statement(node)

    def _remainder(self, node: ast.expr, result: Value, divisor: Value) -> Value:
        """Compares a remainder with its greatest value, unless chance is sure to reach that."""
        is_small = isinstance(divisor, int) and divisor <= _SMALL_DIVISOR
        if self.source and at_run_time(result) and not is_small:
            result = self.settled(result)
            if (type := v.common_type([result, divisor])) in INTEGERS:
                greatest = apply("sub", v.typed(divisor, type), v.typed(1, type))
                outcomes = ("less", "equal")
                self._compared(self.source, node, v.typed(result, type), greatest, outcomes)
        return result

    def _compared(
        self, source: Source, node: ast.expr, a: n.Expr, b: n.Expr, outcomes: Iterable[str]
    ) -> None:
        copies = self._linker.copies
        copies[source, source.span(node)] += 1
        if copies[source, source.span(node)] <= _COPIES:
            gap = apply(
                "cast", apply("sub", apply("max", a, b), apply("min", a, b)), to=a.type.unsigned
            )
            nearness = apply("add", apply("cast", apply("clz", gap), to=Type.U32), u32(1))
            self._mark(source, node, {k: apply(_OUTCOMES[k], a, b) for k in outcomes}, nearness)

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
