"""Asks Z3 for operands on which a kernel differs from its meaning, in both encodings."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from vyre.ir import Type
from vyre_conform.meanings.formula import Formula, Step
from vyre_conform.meanings.preconditions import Kernel
from vyre_conform.smt import bit_vectors, symbolic
from vyre_conform.smt.bit_vectors import resize
from vyre_conform.smt.budget import ON_INTEGERS, Budget
from vyre_conform.smt.encoding import NotSymbolic
from vyre_conform.smt.integers import Integers
from vyre_conform.smt.linear import Sum, number
from vyre_conform.smt.search import Answer, Search, by_turns, in_bit_vectors, in_integers
from vyre_conform.smt.solver import z3

_SHARE_OF_A_BOUND = 0.02


@dataclass(frozen=True)
class Claim:
    """That a kernel equals a formula wherever all the preconditions hold."""

    kernel: Kernel
    formula: Formula
    preconditions: Sequence[Kernel]

    @property
    def types(self) -> list[Type]:
        """Those of the operands."""
        return [buffer.type for buffer in self.kernel.program.inputs]


def prove(claim: Claim, refutes: Callable[[Sequence[int]], bool], seconds: float) -> Answer:
    """Returns True if the claim always holds, operands that `refutes` confirms, or else False."""
    budget = Budget(seconds)

    def searches() -> Iterator[Search]:
        for encode in (_over_integers, _over_bit_vectors):
            with suppress(NotSymbolic):
                if not budget.is_spent:
                    yield encode(claim, budget)

    return by_turns(searches(), refutes)


def _over_integers(claim: Claim, budget: Budget) -> Search:
    ranges = _ranges(claim, budget)
    integers = Integers()
    inputs = [integers.variable(*each) for each in ranges]
    meant = claim.formula.fold(inputs, partial(integer_step, integers))
    given = symbolic.call(claim.kernel.program, claim.kernel.name, inputs, integers)
    conditions = [*_met(claim, integers, inputs), integers.differ(given, meant)]
    return in_integers(integers, conditions, inputs, budget)


def _met(claim: Claim, integers: Integers, inputs: Sequence[Sum]) -> list[Any]:
    results = (symbolic.call(x.program, x.name, inputs, integers) for x in claim.preconditions)
    return [integers.term(each) == 1 for each in results]


def _ranges(claim: Claim, budget: Budget) -> list[tuple[int, int]]:
    """Returns the interval to which the preconditions keep each operand.

    A product is known only by its bounds, which must be those of the operands that are allowed.
    """
    integers, solver = Integers(), z3.SimpleSolver()
    inputs = [*map(integers.unknown, claim.types)]
    solver.add(*_met(claim, integers, inputs), *integers.facts)

    def greatest(x: Sum) -> int:
        low, high = x.low, x.high
        tried = high
        while claim.preconditions and low < high:
            found = budget.check(solver, _SHARE_OF_A_BOUND, ON_INTEGERS, integers.term(x) >= tried)
            if found == z3.unknown:
                break
            low, high = (low, tried - 1) if found == z3.unsat else (tried, high)
            tried = (low + high + 1) // 2
        return high

    # The ends cross only if no operands are allowed, and then any interval will do.
    return [(min(-greatest(-x), high := greatest(x)), high) for x in inputs]


def integer_step(integers: Integers, step: Step, args: list[Sum]) -> Sum:
    """Computes a step of a formula over the integers."""
    if step.is_constant:
        return number(step.low)
    if step.op != "item":
        return integers.exact(step.op, *args).within(step.low, step.high)
    found = number(0)
    for place, item in enumerate(step.table):
        found = integers.choose(integers.is_zero(args[0] - place), number(item), found)
    return found


def _over_bit_vectors(claim: Claim, budget: Budget) -> Search:
    types, output = claim.types, claim.kernel.program.outputs[0].type
    inputs = [*map(bit_vectors.unknown, types)]
    meant, result = claim.formula.fold(inputs, vector_step), claim.formula.steps[-1]
    loaded = [resize(x, type.loaded.bits, False) for x, type in zip(inputs, types, strict=True)]
    given, *met = (
        symbolic.call(each.program, each.name, loaded)
        for each in (claim.kernel, *claim.preconditions)
    )
    width = max(given.size(), meant.size()) + 1
    differ = resize(given, width, output.signed) != resize(meant, width, result.low < 0)
    return in_bit_vectors([differ, *(each == 1 for each in met)], inputs, types, budget)


def _width(step: Step) -> int:
    """Returns the size of a step's bit vector, which has a sign only if the step needs one."""
    return max(step.bits + (step.low < 0), 1)


def vector_step(step: Step, given: list[Any]) -> Any:
    """Computes a step in a width that holds its operands and its result, so that nothing wraps."""
    if step.is_constant:
        return z3.BitVecVal(step.low, _width(step))
    signed = any(each.low < 0 for each in (step, *step.args))
    width = max(max(each.bits, 1) for each in (step, *step.args)) + 2 * signed
    args = [resize(x, width, arg.low < 0) for x, arg in zip(given, step.args, strict=True)]
    return resize(_vector_operator(step, args, signed), _width(step), signed)


def _vector_operator(step: Step, args: list[Any], signed: bool) -> Any:
    match step.op, args:
        case "item", [index]:
            found = z3.BitVecVal(0, index.size())
            for place, item in enumerate(step.table[: max(step.args[0].high + 1, 0)]):
                found = z3.If(index == place, item, found)
            return found
        case "select", [condition, yes, no]:
            return z3.If(condition != 0, yes, no)
        case "div", [a, b] if signed:
            return z3.If(b == 0, b, (a - a % b) / b)
        case "mod", [a, b] if signed:
            return z3.If(b == 0, b, a % b)
        case "shr", [a, b]:
            return a >> b if signed else z3.LShR(a, b)
        case "shl", [a, b]:
            return a << b
        case op, _ if op in bit_vectors.OPERATORS:
            return bit_vectors.OPERATORS[op](*args, signed)
    raise NotSymbolic
