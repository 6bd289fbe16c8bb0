"""Decides one case of a hard condition on bit vectors, after finding what the case makes constant.

Two floating-point adders each align their operands in their own way. In a case that fixes the
distance between the exponents, both alignments are wires, and what is left is easy.
"""

from collections.abc import Sequence
from typing import Any

from vyre_conform.smt.solver import z3

_SHIFTS = (z3.Z3_OP_BSHL, z3.Z3_OP_BLSHR, z3.Z3_OP_BASHR)
_WORK_OF_A_TRY, _WORK_OF_A_CASE = 5_000_000, 300_000_000
"""In Z3's own units, so that the same is proved on every machine."""


def subterms(term: Any) -> list[Any]:
    """Returns each distinct subterm, after its own operands."""
    found: dict[int, Any] = {}
    pending = [(term, False)]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            found[node.get_id()] = node
        elif node.get_id() not in found:
            pending += [(node, True), *((each, False) for each in reversed(node.children()))]
    return [*found.values()]


def solve(condition: Any, given: Sequence[Any]) -> Any:
    """Returns a model of a condition and of what is given, True if there is none, or else False."""
    for work in (_WORK_OF_A_TRY, _WORK_OF_A_CASE):
        # Each sweep reaches one shift further, and costs more.
        condition = _without_constants(condition, given)
        solver = _solver(work, condition, *given)
        if (found := solver.check()) != z3.unknown:
            return solver.model() if found == z3.sat else True
    return False


def _solver(work: int, *conditions: Any) -> Any:
    solver = z3.SolverFor("QF_BV")
    solver.set(rlimit=work)
    solver.add(*conditions)
    return solver


def _is_variable_shift(node: Any) -> bool:
    return node.decl().kind() in _SHIFTS and not z3.is_bv_value(z3.simplify(node.arg(1)))


def _without_constants(condition: Any, given: Sequence[Any]) -> Any:
    """Replaces each shift count and each test that has one value under what is given.

    Only those before the first variable shift are tried, since the rest are costly to decide.
    """
    solver = _solver(_WORK_OF_A_TRY, *given)
    if not given or solver.check() != z3.sat:
        return condition
    late, early = set[int](), dict[int, Any]()
    for node in subterms(condition):
        is_shift, operands = _is_variable_shift(node), node.children()
        if is_shift or any(each.get_id() in late for each in operands):
            late.add(node.get_id())
        control = operands[1:] if is_shift else operands[:1] * z3.is_app_of(node, z3.Z3_OP_ITE)
        early |= {each.get_id(): each for each in control if each.get_id() not in late}
    model = solver.model()
    constants = [(each, model.eval(each, model_completion=True)) for each in early.values()]
    while constants:
        found = solver.check(z3.Or([term != value for term, value in constants]))
        if found != z3.sat:
            return z3.substitute(condition, *constants) if found == z3.unsat else condition
        model = solver.model()
        constants = [(x, v) for x, v in constants if model.eval(x, model_completion=True).eq(v)]
    return condition
