"""Integers that only a run can tell, such as the length of a filter's result, and their arithmetic.

A term is an int or an Unknown. Arithmetic on an Unknown builds a formula, which the exported module
evaluates. Whatever needs its value in Python raises Undecided, so a plan never rests on a guess.
"""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any, NoReturn

from vyre.codegen.work import Arithmetic
from vyre.ir import exact
from vyre.ir import nodes as n
from vyre.ir.types import Type

_OPERATORS: dict[str, Callable[..., Any]] = {
    **exact.OPERATORS,
    "select": lambda condition, yes, no: yes if condition else no,
    "bit_length": int.bit_length,
}
"""index.mjs has the same table."""
_RIGHT_IDENTITIES = {"add": 0, "sub": 0, "mul": 1, "div": 1}


class Undecided(Exception):
    """Python has asked for the value of an Unknown."""


def _binary(op: str, *, reflected: bool = False) -> Callable[["Unknown", Any], Any]:
    def method(self: "Unknown", other: object) -> Any:
        if not isinstance(other, int | Unknown):
            return NotImplemented
        return apply(op, other, self) if reflected else apply(op, self, other)

    return method


class Unknown:
    """An operator applied to terms or, with no operands, the name of a value."""

    __slots__ = ("args", "name")

    def __init__(self, name: str, *args: "Term") -> None:
        self.name, self.args = name, args

    __add__, __sub__, __mul__, __floordiv__, __mod__ = map(_binary, "add sub mul div mod".split())
    __radd__ = _binary("add", reflected=True)
    __rsub__ = _binary("sub", reflected=True)
    __rmul__ = _binary("mul", reflected=True)
    __rfloordiv__ = _binary("div", reflected=True)
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(_binary, "eq ne lt le gt ge".split())

    def __neg__(self) -> "Term":
        return apply("sub", 0, self)

    def _undecided(self) -> NoReturn:
        raise Undecided

    __bool__ = __index__ = __hash__ = __pos__ = _undecided


Term = int | Unknown


def apply(op: str, *args: Term) -> Term:
    """Returns the result of an operator, which is an int wherever that is plain to see."""
    if all(isinstance(each, int) for each in args):
        return int(_OPERATORS[op](*args))
    first, last = args[0], args[-1]
    if op == "select" and isinstance(first, int):
        return args[1] if first else last
    if op == "select" and is_same(args[1], last):
        return last
    if op == "mul" and (is_same(first, 0) or is_same(last, 0)):
        return 0
    if op in _RIGHT_IDENTITIES and is_same(last, _RIGHT_IDENTITIES[op]):
        return first
    if op in ("add", "mul") and is_same(first, _RIGHT_IDENTITIES[op]):
        return last
    return Unknown(op, *args)


def is_same(a: Term, b: Term) -> bool:
    """Returns whether two terms are equal in every run. False means that they may differ."""
    return a is b or (isinstance(a, int) and isinstance(b, int) and a == b)


def least(*terms: Term) -> Term:
    """Returns the least of some terms."""
    return reduce(lambda a, b: apply("min", a, b), terms)


def greatest(*terms: Term) -> Term:
    """Returns the greatest of some terms."""
    return reduce(lambda a, b: apply("max", a, b), terms)


def product(terms: tuple[Term, ...]) -> Term:
    """Returns the product of some terms."""
    result: Term = 1
    for each in terms:
        result = result * each
    return result


def of_size(expr: n.Expr, values: Mapping[str, Term]) -> Term:
    """Returns what `ir.schedule.size` does, for values that may be unknown."""
    match expr:
        case n.Literal(value):
            return value
        case n.Length(name) | n.Param(name):
            return values[name]
        case n.Apply("select", (condition, yes, no)):
            if isinstance(chosen := of_size(condition, values), int):
                return of_size(yes if chosen else no, values)
            return apply("select", chosen, of_size(yes, values), of_size(no, values))
        case n.Apply("cast", (operand,), type):
            term = of_size(operand, values)
            return apply("ne", term, 0) if type is Type.BOOL else term
        case n.Apply("not", (operand,)):
            return apply("eq", of_size(operand, values), 0)
        case n.Apply("shr", (operand, count)):
            return apply("shr", of_size(operand, values), apply("and", of_size(count, values), 31))
    assert isinstance(expr, n.Apply)
    return apply(expr.op, *(of_size(each, values) for each in expr.args))


ARITHMETIC = Arithmetic(of_size, least, greatest, partial(apply, "select"))
"""Makes the work of a pass a formula, by which an exported function keeps its dispatches short."""


def evaluator(value_of: Callable[[str], int]) -> Callable[[Term], int]:
    """Returns a function that gives a term's value, if each name has the `value_of` it."""
    found: dict[int, tuple[Unknown, int]] = {}

    def evaluate(term: Term) -> int:
        if isinstance(term, int):
            return term
        if id(term) not in found:
            args = [*map(evaluate, term.args)]
            found[id(term)] = term, _OPERATORS[term.name](*args) if args else value_of(term.name)
        return found[id(term)][1]

    return evaluate
