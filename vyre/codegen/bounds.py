"""Upper bounds and factors of U32 expressions, which show where a guard is needless."""

import math
from collections.abc import Mapping

from vyre.ir import nodes as n
from vyre.ir.types import UNSIGNED, Type

_ANY = Type.U32.max


def upper_bound(expr: n.Expr, known: Mapping[n.Expr, int]) -> int:
    """Returns a number that `expr` never exceeds, given the bounds of some variables and ids."""
    if expr.type is not Type.U32:
        return _ANY
    if isinstance(expr, n.Literal):
        return expr.value
    if not isinstance(expr, n.Apply):
        return known.get(expr, _ANY)
    bounds = [upper_bound(arg, known) for arg in expr.args]
    match expr.op, expr.args[-1]:
        case "add", _:
            return min(sum(bounds), _ANY)
        case "sub", _ if isinstance(expr.args[0], n.Literal) and bounds[1] <= bounds[0]:
            return bounds[0]
        case "cast", source if source.type in (Type.BOOL, *UNSIGNED):
            return min(source.type.max, _ANY)
        case "clz", operand:
            return 31 if _is_nonzero(operand) else 32
        case "mul", _:
            return min(bounds[0] * bounds[1], _ANY)
        case "and" | "min", _:
            return min(bounds)
        case "max", _:
            return max(bounds)
        case "or" | "xor", _:
            return (1 << max(bounds).bit_length()) - 1
        case "select", _:
            return max(bounds[1:])
        case "mod", _:
            return min(bounds[0], max(bounds[1] - 1, 0))
        case "div", n.Literal(divisor) if divisor:
            return bounds[0] // divisor
        case "shr", n.Literal(count):
            return bounds[0] >> (count & 31)
        case "shl", n.Literal(count):
            return min(bounds[0] << (count & 31), _ANY)
    return _ANY


def grain(buffer: n.Buffer) -> int:
    """The widest load, in bytes, that surely cannot straddle the end of a buffer."""
    items = _factor(buffer.length) if buffer.length else 1
    return math.gcd(buffer.fixed_bytes or buffer.type.size * items, 16)


def _factor(length: n.Expr) -> int:
    match length:
        case n.Literal(value):
            return value
        case n.Apply("mul", operands):
            return math.prod(map(_factor, operands))
    return 1


def _is_nonzero(expr: n.Expr) -> bool:
    match expr:
        case n.Literal(value):
            return value != 0
        case n.Apply("or" | "max", operands):
            return any(map(_is_nonzero, operands))
        case n.Apply("min", operands):
            return all(map(_is_nonzero, operands))
    return False
