"""The symbolic executor's values, which stay literals for as long as they are constant."""

from dataclasses import dataclass
from typing import Any

from vyre.ir import nodes as n
from vyre.ir import operators
from vyre.ir.types import Type
from vyre_conform.smt.encoding import Encoding, NotSymbolic

_MAX_STEPS = 40_000
_MODELLED = frozenset((*operators.EXACT, *operators.STRUCTURAL))


@dataclass(frozen=True, eq=False)
class Symbol:
    """A term of an encoding, with its type in the IR."""

    term: Any
    type: Type


Value = n.Literal | Symbol
TRUE, FALSE = n.Literal(1, Type.BOOL), n.Literal(0, Type.BOOL)


class Values:
    """Applies operators in one encoding, and limits how many."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding, self._steps = encoding, 0

    def spend(self) -> None:
        """Counts a step, so that nested loops and calls cannot unroll for long."""
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise NotSymbolic

    def unknown(self, type: Type) -> Value:
        """Returns a value of which nothing is known."""
        return Symbol(self._encoding.unknown(type), type)

    def term(self, value: Value) -> Any:
        """Returns a value as a term of the encoding."""
        if isinstance(value, Symbol):
            return value.term
        return self._encoding.literal(value.value, value.type)

    def apply(self, op: str, *args: Value, to: Type | None = None) -> Value:
        """Returns the result of an IR operator. A conversion needs `to`."""
        self.spend()
        if op not in _MODELLED:
            raise NotSymbolic
        if op == "select" and isinstance(args[0], n.Literal):
            return args[1] if args[0].value else args[2]
        operands = (arg if isinstance(arg, n.Literal) else n.Var("", arg.type) for arg in args)
        match operators.apply(op, *operands, to=to):
            case n.Literal() as constant:
                return constant
            case n.Apply() as expr:
                return Symbol(self._encoding.operator(expr, [*map(self.term, args)]), expr.type)
        return args[0]  # It is converted to its own type.

    def select(self, condition: Value, yes: Value, no: Value) -> Value:
        """Returns `yes` where the condition holds, and `no` elsewhere."""
        return yes if yes == no else self.apply("select", condition, yes, no)

    def both(self, a: Value, b: Value) -> Value:
        """Returns the conjunction of two conditions."""
        if FALSE in (a, b):
            return FALSE
        return a if b == TRUE else b if a == TRUE else self.apply("and", a, b)

    def either(self, a: Value, b: Value) -> Value:
        """Returns the disjunction of two conditions."""
        if TRUE in (a, b):
            return TRUE
        return a if b == FALSE else b if a == FALSE else self.apply("or", a, b)
