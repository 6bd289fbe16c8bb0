"""Proves a routine equal to its operator: for floats, to Z3's theory of IEEE 754.

The operators that a routine uses are taken to be right. Each is the device's own, or has a routine.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

from vyre.ir import Apply
from vyre.ir.types import REALS, Type
from vyre_conform.routines.listing import Routine
from vyre_conform.smt import bit_vectors, sweeping, symbolic
from vyre_conform.smt.bit_vectors import resize
from vyre_conform.smt.budget import Budget
from vyre_conform.smt.encoding import NotSymbolic
from vyre_conform.smt.integers import Integers
from vyre_conform.smt.products import without_multipliers
from vyre_conform.smt.search import Answer, Search, by_turns, in_bit_vectors, in_integers
from vyre_conform.smt.solver import z3

_SECONDS = 20.0


def prove(routine: Routine) -> Answer:
    """Returns True if a routine is right for all operands, operands that refute it, or False."""
    types = [arg.type for arg in routine.operator.args]
    inputs = [z3.BitVec(name, type.bits) for name, type in zip("abc", types, strict=False)]
    try:
        wrong = _result(routine, inputs) != _wanted(routine.operator, inputs)
    except NotSymbolic:
        return False

    def refutes(operands: Sequence[int]) -> bool:
        pairs = [
            (x, z3.BitVecVal(value, x.size())) for x, value in zip(inputs, operands, strict=True)
        ]
        return bool(z3.is_true(z3.simplify(z3.substitute(wrong, *pairs))))

    def searches() -> Iterator[Search]:
        budget = Budget(_SECONDS)
        with suppress(NotSymbolic):
            yield _over_integers(routine, budget)
        yield in_bit_vectors([wrong], inputs, types, budget)

    if types[0].floating and routine.operator.op in ("add", "mul"):
        answers = (sweeping.solve(*case) for case in _cases(routine, wrong, inputs))
        if isinstance(model := next((x for x in answers if x is not True), True), bool):
            return model
        found = (model.eval(x, model_completion=True).as_long() for x in inputs)
        if refutes(operands := tuple(map(Type.wrap, types, found))):
            return operands
        # The model gave a product a wrong value, so real operands must be sought with multipliers.
    return by_turns(searches(), refutes)


def _wanted(operator: Apply, inputs: Sequence[Any]) -> Any:
    """Returns the operator's result. IEEE 754 defines a difference as the sum with a negation."""
    if operator.op == "sub" and operator.type.floating:
        a, b = inputs
        return bit_vectors.operator(replace(operator, op="add"), [a, b ^ 1 << b.size() - 1])
    return bit_vectors.operator(operator, inputs)


def _result(routine: Routine, inputs: Sequence[Any]) -> Any:
    """Returns the routine's result. A half is in the low bits of a word, as for the legaliser."""
    pairs = zip(inputs, routine.function.args, strict=True)
    args = [resize(x, arg.type.bits, False) for x, arg in pairs]
    result = symbolic.call(routine.program, routine.function.name, args)
    return resize(result, routine.operator.type.bits, False)


def _over_integers(routine: Routine, budget: Budget) -> Search:
    integers = Integers()
    inputs = [integers.unknown(arg.type) for arg in routine.operator.args]
    meant = integers.operator(routine.operator, inputs)
    given = symbolic.call(routine.program, routine.function.name, inputs, integers)
    return in_integers(integers, [integers.differ(given, meant)], inputs, budget)


def _cases(routine: Routine, wrong: Any, inputs: Sequence[Any]) -> Iterator[tuple[Any, list[Any]]]:
    """Yields conditions, each with what is given. A sum or a product is right if none is met."""
    type, (a, b) = routine.operator.type, inputs
    orders = [(a, b), (b, a)]
    if type in REALS:
        # IEEE's operators commute. So if the routine does too, the larger operand may come first.
        swapped = _result(routine, [a, b]) != _result(routine, [b, a])
        yield _as_bit_vectors(swapped), [z3.UGT(_size(a), _size(b))]
        orders.pop()
    condition = _as_bit_vectors(wrong)
    for large, small in orders:
        cases = _cases_of_a_sum(large, small, type) if routine.operator.op == "add" else [[]]
        yield from ((condition, [z3.UGE(_size(large), _size(small)), *case]) for case in cases)


def _cases_of_a_sum(large: Any, small: Any, type: Type) -> Iterator[list[Any]]:
    """Yields cases that cover all operands: the special ones, then each alignment and sign."""
    cancel = large ^ small == 1 << type.bits - 1
    special = [z3.UGE(_size(large), type.literal(math.inf)), _size(small) == 0, cancel]
    yield from ([*map(z3.Not, special[:k]), test] for k, test in enumerate(special))
    fields = (z3.Extract(type.bits - 2, type.fraction_bits, x) for x in (large, small))
    high, low = (z3.If(field == 0, 1, field) for field in fields)
    far = type.bits - 1
    distances = [*(high - low == each for each in range(far)), z3.UGE(high - low, far)]
    for distance, signs in product(distances, ((large ^ small) < 0, (large ^ small) >= 0)):
        yield [*map(z3.Not, special), distance, signs]


def _size(x: Any) -> Any:
    """Returns the bits of a float without its sign."""
    return z3.Extract(x.size() - 2, 0, x)


def _as_bit_vectors(condition: Any) -> Any:
    """Replaces floats by Z3's own circuits for them, and each multiplier by an unknown."""
    goal = z3.Goal()
    goal.add(condition)
    return without_multipliers(z3.Tactic("fpa2bv")(goal).as_expr())
