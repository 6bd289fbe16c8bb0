"""Proves laws with Z3. The same formulas that test a law run unchanged on Z3's terms."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from vyre.frontend.settings import output_types
from vyre.ir import Type
from vyre.spec.definition import Definition, Law, Setting
from vyre_conform.cases import domains, input_types, program_of
from vyre_conform.laws.formulas import LAWS, element_type, operand_types
from vyre_conform.smt import symbolic, symbolic_floats
from vyre_conform.smt.solver import z3

LAW_SECONDS = 0.5
"""Z3 proves a law of bit vectors at once or hardly ever, so more time would be wasted."""
_WIDE = 66
"""A width in bits at which values of any two integer types compare as numbers."""


@dataclass(frozen=True, eq=False)
class Term:
    """A typed Z3 value. As in the laws' tests, integers compare as numbers, and floats by rank."""

    bits: Any
    type: Type

    def _compare(self, test: Callable[[Any, Any], Any], other: "Term | float") -> Any:
        if self.type.floating:
            theirs = other if isinstance(other, Term) else constant(other, self.type)
            return test(*(symbolic_floats.rank(side.bits, side.type) for side in (self, theirs)))
        if not isinstance(other, Term):
            return test(self.as_type(None), other)
        if other.type is self.type and test in (operator.eq, operator.ne):
            return test(self.bits, other.bits)
        return test(self.as_type(None), other.as_type(None))

    def as_type(self, type: Type | None) -> Any:
        """Returns the bits resized to another type, or with None to a width that holds any
        integer.
        """
        return symbolic.resize(self.bits, type.bits if type else _WIDE, self.type.signed)

    def __eq__(self, other: Any) -> Any:
        return self._compare(operator.eq, other)

    def __ne__(self, other: Any) -> Any:
        return self._compare(operator.ne, other)

    def __le__(self, other: Any) -> Any:
        return self._compare(operator.le, other)

    def __ge__(self, other: Any) -> Any:
        return self._compare(operator.ge, other)

    def __gt__(self, other: Any) -> Any:
        return self._compare(operator.gt, other)


def constant(number: float, type: Type) -> Term:
    """Returns a number as a term."""
    return Term(z3.BitVecVal(type.literal(number), type.bits), type)


def function(op: Definition, settings: Mapping[str, Setting]) -> Callable[..., Term]:
    """Returns an elementwise op as a function of terms, built from the IR that backends run."""
    program = program_of(op, settings)
    name = next(each.name for each in program.functions if each.op == op.key)
    (result,), types = output_types(op, settings), input_types(op, settings)

    def apply(*args: Term) -> Term:
        values = [arg.as_type(type.loaded) for arg, type in zip(args, types, strict=True)]
        return Term(
            symbolic.resize(symbolic.call(program, name, values), result.bits, False), result
        )

    return apply


def prove(
    op: Definition, law: Law, settings: Mapping[str, Setting], patience: int = 1
) -> bool | tuple[int, ...]:
    """Returns True if the law always holds, operands that refute it, or False if Z3 cannot tell."""
    types = operand_types(op, settings)
    args = [Term(z3.BitVec(f"x{k}", type.bits), type) for k, type in enumerate(types)]

    def partner(key: str | None) -> Callable[..., Term] | None:
        if key is None:
            return None
        other = domains.partner(op, key)
        return function(other, other.settle(dict.fromkeys(other.types, types[0])))

    parameters = SimpleNamespace(
        arity=len(op.inputs),
        element=constant(
            0 if law.element is None else law.element, element_type(op, law, settings)
        ),
        low=law.low,
        high=law.high,
        op=partner(law.op),
        dual=partner(law.dual),
    )
    try:
        holds = LAWS[law.name].holds(function(op, settings), parameters, *args)
    except symbolic.NotSymbolic:
        return False
    solver = _solver(z3.And(z3.Not(holds), *elements(op, args)), patience * LAW_SECONDS)
    verdict = solver.check()
    if verdict != z3.sat:
        return bool(verdict == z3.unsat)
    found = [(arg.bits, solver.model().eval(arg.bits, model_completion=True)) for arg in args]
    # The operands refute nothing if the law fails only for some contents of unwritten memory.
    if not z3.is_false(z3.simplify(z3.substitute(holds, *found))):
        return False
    return tuple(type.wrap(x.as_long()) for type, (_, x) in zip(types, found, strict=True))


def elements(op: Definition, terms: Sequence[Term]) -> list[Any]:
    """Returns the constraints that each term is an element of the op's domain, if it has one."""
    if op.domain is None:
        return []
    embed = domains.partner(op, "tensor.embed")
    return [function(embed, {"N": each.type})(each) == each for each in terms]


def _solver(claim: Any, seconds: float) -> Any:
    goal = z3.Goal()
    goal.add(claim)
    solver = z3.SolverFor("QF_BV" if z3.Probe("is-qfbv")(goal) else "QF_FPBV")
    solver.set(timeout=int(seconds * 1000))
    solver.add(claim)
    return solver
