"""Algebraic rewrites of one operator at a time. Each keeps the result for every input."""

from collections.abc import Callable

from vyre.ir import nodes as n
from vyre.ir.operators import apply

_ONES = -1
_COMMUTATIVE = {"add", "mul", "and", "or", "xor", "min", "max", "eq", "ne"}
_IDEMPOTENT = {"and", "or", "min", "max"}
_SELF_CANCELLING = {"sub", "xor"}
_INVOLUTIONS = {"not", "neg", "reverse_bits"}
_IDENTITY = {
    "add": 0,
    "sub": 0,
    "mul": 1,
    "div": 1,
    "and": _ONES,
    "or": 0,
    "xor": 0,
    "shl": 0,
    "shr": 0,
}
_ABSORBING = {"mul": 0, "div": 0, "mod": 0, "and": 0, "or": _ONES}


def rewrite(expr: n.Apply, definition: Callable[[n.Expr], n.Expr]) -> n.Expr:
    """A simpler form of `expr`, or itself. `definition` looks through variables that are fixed."""
    op, args = expr.op, expr.args
    if op in _COMMUTATIVE and isinstance(args[0], n.Literal):
        args = args[::-1]
    first, last = args[0], args[-1]
    if op == "select" and isinstance(first, n.Literal):
        return args[1] if first.value else last
    if op == "select" and args[1] == last:
        return last
    if first.type.floating and op not in ("neg", "bitcast"):
        # Even `x * 1` changes a NaN's bits.
        return apply(op, *args, to=expr.type)
    if isinstance(last, n.Literal):
        if op in _IDENTITY and last.value == last.type.wrap(_IDENTITY[op]):
            return first
        if op in _ABSORBING and last.value == last.type.wrap(_ABSORBING[op]):
            return last
    if op in _IDEMPOTENT and first == last:
        return first
    if op in _SELF_CANCELLING and first == last:
        return n.Literal(0, expr.type)
    match op, definition(args[0]), *args[1:]:
        case "lane", n.Apply("pack", words), n.Literal(lane):
            return words[lane]
        case "bitcast", n.Apply("bitcast", (inner,), middle) if (
            inner.type.size == middle.size == expr.type.size
        ):
            return apply("bitcast", inner, to=expr.type)
        case _, n.Apply(same, (inner,)) if same == op and op in _INVOLUTIONS:
            return inner
    return apply(op, *args, to=expr.type)
