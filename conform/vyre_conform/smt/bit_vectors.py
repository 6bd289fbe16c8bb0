"""The IR's values as Z3's bit vectors. This encoding is exact, and slow on multiplication."""

from collections.abc import Callable, Sequence
from typing import Any

from vyre.ir import nodes as n
from vyre.ir.floats import APPROXIMATE
from vyre.ir.types import Type
from vyre_conform.smt import symbolic_floats as floats
from vyre_conform.smt.encoding import NotSymbolic
from vyre_conform.smt.solver import z3


def literal(value: int, type: Type) -> Any:
    """Returns the term for a literal."""
    return z3.BitVecVal(value, type.bits)


def unknown(type: Type) -> Any:
    """Returns a new term that may be any value of a type."""
    return z3.FreshConst(z3.BitVecSort(type.bits))


def _bits(condition: Any) -> Any:
    """Converts a condition to one bit. Every value here is a bit vector, including a Bool."""
    return z3.If(condition, z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))


def _less(a: Any, b: Any, signed: bool) -> Any:
    return a < b if signed else z3.ULT(a, b)


def _bit(a: Any, k: int) -> Any:
    return z3.Extract(k, k, a)


def _first_set(a: Any, order: Sequence[int]) -> Any:
    """Returns how many bits come before the first set one, in the given order."""
    count = z3.BitVecVal(a.size(), a.size())
    for before, k in reversed(list(enumerate(order))):
        count = z3.If(_bit(a, k) == 1, before, count)
    return count


def _mul_hi(a: Any, b: Any, _: bool) -> Any:
    size = a.size()
    return z3.Extract(2 * size - 1, size, z3.ZeroExt(size, a) * z3.ZeroExt(size, b))


def _dot_bytes(a: Any, b: Any, total: Any, signed: bool) -> Any:
    xs, ys = (
        [resize(z3.Extract(k + 7, k, x), 32, signed) for k in range(0, 32, 8)] for x in (a, b)
    )
    return sum((x * y for x, y in zip(xs, ys, strict=True)), total)


OPERATORS: dict[str, Callable[..., Any]] = {
    "add": lambda a, b, _: a + b,
    "sub": lambda a, b, _: a - b,
    "mul": lambda a, b, _: a * b,
    "mul_hi": _mul_hi,
    "dot_bytes": _dot_bytes,
    "div": lambda a, b, signed: z3.If(b == 0, b, a / b if signed else z3.UDiv(a, b)),
    "mod": lambda a, b, signed: z3.If(b == 0, b, z3.SRem(a, b) if signed else z3.URem(a, b)),
    "neg": lambda a, _: -a,
    "min": lambda a, b, signed: z3.If(_less(a, b, signed), a, b),
    "max": lambda a, b, signed: z3.If(_less(a, b, signed), b, a),
    "and": lambda a, b, _: a & b,
    "or": lambda a, b, _: a | b,
    "xor": lambda a, b, _: a ^ b,
    "not": lambda a, _: ~a,
    "shl": lambda a, b, _: a << (b & a.size() - 1),
    "shr": lambda a, b, signed: a >> (b & a.size() - 1) if signed else z3.LShR(a, b & a.size() - 1),
    "popcount": lambda a, _: sum(z3.ZeroExt(a.size() - 1, _bit(a, k)) for k in range(a.size())),
    "clz": lambda a, _: _first_set(a, range(a.size())[::-1]),
    "ctz": lambda a, _: _first_set(a, range(a.size())),
    "reverse_bits": lambda a, _: z3.Concat([_bit(a, k) for k in range(a.size())]),
    "eq": lambda a, b, _: _bits(a == b),
    "ne": lambda a, b, _: _bits(a != b),
    "lt": lambda a, b, signed: _bits(_less(a, b, signed)),
    "gt": lambda a, b, signed: _bits(_less(b, a, signed)),
    "le": lambda a, b, signed: ~_bits(_less(b, a, signed)),
    "ge": lambda a, b, signed: ~_bits(_less(a, b, signed)),
    "select": lambda condition, yes, no, _: z3.If(condition == 1, yes, no),
    "pack": lambda *words: z3.Concat(words[-2::-1]),
}


def resize(value: Any, bits: int, signed: bool) -> Any:
    """Wraps or extends a bit vector."""
    if bits <= value.size():
        return z3.Extract(bits - 1, 0, value)
    return (z3.SignExt if signed else z3.ZeroExt)(bits - value.size(), value)


def _on_floats(op: str, args: Sequence[Any], type: Type) -> Any:
    if op == "neg":
        return args[0] ^ 1 << type.bits - 1
    if op in floats.COMPARISONS:
        return _bits(floats.COMPARISONS[op](*(floats.number(arg, type) for arg in args)))
    if op in floats.ARITHMETIC:
        return floats.arithmetic(op, args, type)
    raise NotSymbolic


def operator(expr: n.Apply, args: Sequence[Any]) -> Any:
    """Returns the term for an IR operator applied to these terms."""
    source = expr.args[0].type
    match expr.op, expr.args[-1]:
        case "cast", _ if expr.type is Type.BOOL:
            return _bits((args[0] << 1 if source.floating else args[0]) != 0)
        case "cast", _ if source.floating or expr.type.floating:
            return floats.cast(args[0], source, expr.type)
        case "bitcast", _:
            return resize(args[0], expr.type.bits, False)
        case op, _ if source.floating or op in APPROXIMATE:
            return _on_floats(op, args, source)
        case "cast", _:
            return resize(args[0], expr.type.bits, source.signed)
        case "lane", n.Literal(lane):
            return z3.Extract(32 * lane + 31, 32 * lane, args[0])
        case op, _ if op in OPERATORS:
            return OPERATORS[op](*args, source.signed)
    raise NotSymbolic
