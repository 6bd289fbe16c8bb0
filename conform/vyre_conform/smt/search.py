"""Searches for operands that meet some conditions, in either encoding, within a budget."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from vyre.ir import Type
from vyre_conform.smt.budget import ON_BIT_VECTORS, ON_INTEGERS, Budget
from vyre_conform.smt.factors import factor_pair
from vyre_conform.smt.linear import Linear, Sum
from vyre_conform.smt.solver import z3

Answer = bool | tuple[int, ...]
"""True if there are no such operands, False if Z3 cannot tell, or else operands that it found."""
Search = Callable[[float], Answer]
"""A search that takes this share of its budget."""

_SHARES = (0.05, 0.45)
_MAX_GUESSES = 40


def by_turns(searches: Iterable[Search], confirms: Callable[[Sequence[int]], bool]) -> Answer:
    """Gives each search a short turn, and then a long one. Operands count only once confirmed."""
    for share in _SHARES:
        undecided = []
        for search in searches:
            answer = search(share)
            if answer is True or (isinstance(answer, tuple) and confirms(answer)):
                return answer
            undecided += [search] * (answer is False)
        searches = undecided
    return False


def in_bit_vectors(
    conditions: Sequence[Any], inputs: Sequence[Any], types: Sequence[Type], budget: Budget
) -> Search:
    """Returns the search for bit vectors, which are operands of these types."""
    goal = z3.Goal()
    goal.add(*conditions)

    def search(share: float) -> Answer:
        solver = z3.SolverFor("QF_BV" if z3.Probe("is-qfbv")(goal) else "QF_FPBV")
        solver.add(*conditions)
        if (found := budget.check(solver, share, ON_BIT_VECTORS)) != z3.sat:
            return bool(found == z3.unsat)
        return tuple(t.wrap(_value(solver.model(), x)) for x, t in zip(inputs, types, strict=True))

    return search


def in_integers(
    linear: Linear, conditions: Sequence[Any], inputs: Sequence[Sum], budget: Budget
) -> Search:
    """Returns the search for integers.

    Z3 knows only the bounds of a product, so it may give one a value that its factors do not. Then
    the search holds the factors to a pair that has that product, or else asks for another value.
    """

    def search(share: float) -> Answer:
        solver = z3.SimpleSolver()
        solver.add(*linear.facts, *conditions)
        if (found := budget.check(solver, share, ON_INTEGERS)) != z3.sat:
            return bool(found == z3.unsat)
        # What is added from here on excludes real operands, so `unsat` no longer proves anything.
        for _ in range(_MAX_GUESSES):
            model = solver.model()
            for product in linear.products:
                left, right, value = (_value(model, linear.term(each)) for each in product)
                if left * right != value:
                    break
            else:
                return tuple(_value(model, linear.term(x)) for x in inputs)
            if not guess(solver, product, value, share / 10):
                break
        return False

    def guess(solver: Any, product: Sequence[Sum], value: int, share: float) -> bool:
        if pair := factor_pair(value, *(range(x.low, x.high + 1) for x in product[:2])):
            held = [linear.term(x) == each for x, each in zip(product, (*pair, value), strict=True)]
            if budget.check(solver, share, ON_INTEGERS, *held) == z3.sat:
                solver.add(*held)
                return bool(budget.check(solver, share, ON_INTEGERS) == z3.sat)
        solver.add(linear.term(product[2]) != value)
        return bool(budget.check(solver, share, ON_INTEGERS) == z3.sat)

    return search


def _value(model: Any, term: Any) -> int:
    return int(model.eval(term, model_completion=True).as_long())
