"""The one table that says what each IR operator takes, gives and means."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from vyre.ir import floats
from vyre.ir.byte_products import TILE_PRODUCTS, dot_bytes
from vyre.ir.nodes import Apply, Expr, Literal
from vyre.ir.types import (
    INTEGERS,
    NARROW_FLOATS,
    NUMBERS,
    REALS,
    SCALARS,
    UNSIGNED,
    VALUES,
    VECTORS,
    WORDS,
    Lanes,
    Type,
)


@dataclass(frozen=True)
class Operator:
    """An operator whose operands all have one type, out of `types`."""

    arity: int
    types: tuple[Type, ...]
    meaning: Callable[..., Lanes]
    result: Type | None = None


def _like(a: Lanes, value: int) -> Lanes:
    return np.array([value], a.dtype)


def _count(a: Lanes, count: Lanes) -> Lanes:
    return count & _like(a, 8 * a.itemsize - 1)


def _mod(a: Lanes, b: Lanes) -> Lanes:
    if a.dtype.kind == "u":
        return np.asarray(a % np.maximum(b, 1))
    harmless = (b == 0) | (b == -1)
    return np.asarray(np.fmod(a, np.where(harmless, _like(b, 1), b)))


@np.errstate(all="ignore")
def _div(a: Lanes, b: Lanes) -> Lanes:
    return np.asarray((a if a.dtype.kind == "u" else a - _mod(a, b)) // b)


def _mul_hi(a: Lanes, b: Lanes) -> Lanes:
    half = 4 * a.itemsize
    low = (1 << half) - 1
    middle = (a >> half) * (b & low) + ((a & low) * (b & low) >> half)
    other = (a & low) * (b >> half) + (middle & low)
    return np.asarray((a >> half) * (b >> half) + (middle >> half) + (other >> half))


def _popcount(a: Lanes) -> Lanes:
    return np.asarray(np.bitwise_count(a), a.dtype)


def _clz(a: Lanes) -> Lanes:
    for doubling in range((8 * a.itemsize).bit_length() - 1):
        a = a | a >> (1 << doubling)
    return _popcount(~a)


def _reverse_bits(a: Lanes) -> Lanes:
    bits = np.unpackbits(a.byteswap().view(np.uint8))
    return np.packbits(bits, bitorder="little").view(a.dtype)


def _numeric(op: str, arity: int, on_integers: Callable[..., Lanes]) -> Operator:
    on_floats = floats.STRICT[op]
    return Operator(
        arity, NUMBERS, lambda *a: on_floats(*a) if a[0].dtype.kind == "f" else on_integers(*a)
    )


def _approximate(op: str, arity: int, source: Type = Type.F32, result: Type = Type.F32) -> Operator:
    return Operator(arity, (source,), floats.APPROXIMATE[op], result)


OPERATORS = {
    "add": _numeric("add", 2, np.add),
    "sub": _numeric("sub", 2, np.subtract),
    "mul": _numeric("mul", 2, np.multiply),
    "mul_hi": Operator(2, UNSIGNED, _mul_hi),
    "dot_bytes": Operator(3, (Type.U32, Type.I32), dot_bytes),
    "div": _numeric("div", 2, _div),
    "mod": _numeric("mod", 2, _mod),
    "neg": _numeric("neg", 1, np.negative),
    "min": _numeric("min", 2, np.minimum),
    "max": _numeric("max", 2, np.maximum),
    "sqrt": Operator(1, REALS, floats.STRICT["sqrt"]),
    "fma": Operator(3, REALS, floats.STRICT["fma"]),
    "hardware_fma": Operator(3, REALS, floats.hardware_fma),
    "and": Operator(2, SCALARS, np.bitwise_and),
    "or": Operator(2, SCALARS, np.bitwise_or),
    "xor": Operator(2, SCALARS, np.bitwise_xor),
    "not": Operator(1, SCALARS, np.invert),
    "shl": Operator(2, INTEGERS, lambda a, b: a << _count(a, b)),
    "shr": Operator(2, INTEGERS, lambda a, b: a >> _count(a, b)),
    "popcount": Operator(1, UNSIGNED, _popcount),
    "clz": Operator(1, UNSIGNED, _clz),
    "ctz": Operator(1, UNSIGNED, lambda a: _popcount(~a & (a - 1))),
    "reverse_bits": Operator(1, UNSIGNED, _reverse_bits),
    "eq": Operator(2, (*SCALARS, *REALS), np.equal, Type.BOOL),
    "ne": Operator(2, (*SCALARS, *REALS), np.not_equal, Type.BOOL),
    "lt": Operator(2, NUMBERS, np.less, Type.BOOL),
    "le": Operator(2, NUMBERS, np.less_equal, Type.BOOL),
    "gt": Operator(2, NUMBERS, np.greater, Type.BOOL),
    "ge": Operator(2, NUMBERS, np.greater_equal, Type.BOOL),
    **{op: _approximate(op, 2) for op in ("approx_add", "approx_sub", "approx_mul", "approx_div")},
    **{op: _approximate(op, 1) for op in ("approx_sqrt", "approx_rsqrt")},
    **{op: _approximate(op, 1) for op in ("approx_exp2", "approx_log2")},
    "approx_fma": _approximate("approx_fma", 3),
    "approx_to_f32": _approximate("approx_to_f32", 1, source=Type.U32),
    "approx_to_u32": _approximate("approx_to_u32", 1, result=Type.U32),
}

EXACT = tuple(op for op in OPERATORS if op not in (*floats.APPROXIMATE, "hardware_fma"))
"""The operators that give the same bits on every device, whatever their operands."""

CONVERSIONS = ("cast", "bitcast")
STRUCTURAL = (*CONVERSIONS, "select", "pack", "lane")
"""The operators that mix types. `accepts` and `evaluate` define them."""

ATOMICS = {
    "load": 0,
    "store": 1,
    "add": 1,
    "and": 1,
    "or": 1,
    "xor": 1,
    "min": 1,
    "max": 1,
    "exchange": 1,
    "compare_exchange": 2,
}
"""How many operands each atomic takes after its index."""

FOLDS = {"sum": "add", "min": "min", "max": "max", "and": "and", "or": "or", "xor": "xor"}
"""The collectives that give a team one value, and the operator that each combines with."""

COLLECTIVES = (*FOLDS, "scan", "broadcast", "rank", "peers", *TILE_PRODUCTS)


def accepts(op: str, args: Sequence[Expr], result: Type) -> bool:
    """Whether an operator takes operands of these types and gives `result`."""
    types = [arg.type for arg in args]
    match op, types:
        case "cast", [source] if source in NARROW_FLOATS or result in NARROW_FLOATS:
            return Type.F32 in (source, result)
        case "cast", [source] if source is result:
            return source in SCALARS
        case "cast", [source]:
            return {source, result} <= {*SCALARS, *REALS}
        case "bitcast", [source] if source in NARROW_FLOATS or result in NARROW_FLOATS:
            other = result if source in NARROW_FLOATS else source
            return other is Type.U32 or (other in INTEGERS and source.size == result.size)
        case "bitcast", [source]:
            return source in VALUES and result in VALUES and source.bits == result.bits
        case "select", [Type.BOOL, yes, no]:
            return yes is no is result and result in VALUES
        case "pack", _:
            return result in VECTORS and types == [Type.U32] * (result.size // 4)
        case "lane", [vector, Type.U32] if vector in VECTORS and isinstance(args[1], Literal):
            return result is Type.U32 and 0 <= args[1].value < vector.size // 4
    row = OPERATORS.get(op)
    if row is None or len(types) != row.arity or len(set(types)) != 1:
        return False
    return types[0] in row.types and result is (row.result or types[0])


def evaluate(op: str, args: Sequence[Lanes], result: Type) -> Lanes:
    """What an operator gives for each lane of its operands."""
    if op in OPERATORS:
        return OPERATORS[op].meaning(*args)
    match op:
        case "cast" if result.floating or args[0].dtype.kind == "f":
            return floats.cast(args[0], result)
        case "cast":
            return args[0].astype(result.dtype)
        case "bitcast" if args[0].itemsize != result.size:
            return args[0].view(f"u{args[0].itemsize}").astype(f"u{result.size}").view(result.dtype)
        case "bitcast":
            return np.ascontiguousarray(args[0]).view(result.dtype)
        case "select":
            return np.where(args[0], args[1], args[2])
        case "pack":
            return np.stack(np.broadcast_arrays(*args), axis=1).view(result.dtype).ravel()
    words = np.ascontiguousarray(args[0]).view(np.uint32)
    return words[int(args[1][0]) :: args[0].itemsize // 4]


def apply(op: str, *args: Expr, to: Type | None = None) -> Expr:
    """The node for an operator, folded if its operands are constants. Conversions need `to`."""
    if to is None:
        to = _result(op, args)
    elif op in CONVERSIONS and args[0].type is to:
        return args[0]
    constants = [arg for arg in args if isinstance(arg, Literal)]
    if len(constants) < len(args):
        return Apply(op, args, to)
    lanes = evaluate(op, [arg.type.lanes(arg.value) for arg in constants], to)
    return Literal(int.from_bytes(lanes.tobytes(), "little", signed=to.signed), to)


def _result(op: str, args: Sequence[Expr]) -> Type:
    match op:
        case "select":
            return args[1].type
        case "pack":
            return WORDS[4 * len(args)]
        case "lane":
            return Type.U32
    return OPERATORS[op].result or args[0].type


def is_loop(expr: Apply) -> bool:
    """Whether an operator is a loop on many devices."""
    if expr.type.floating:
        return expr.op == "mod"
    return expr.op in ("div", "mod") and expr.type.size == 8


def u32(value: int) -> Literal:
    """A U32 constant."""
    return Literal(value, Type.U32)


def ceil_div(a: Expr, b: Expr) -> Expr:
    """The unsigned quotient rounded up, without the overflow of `(a + b - 1) / b`."""
    inexact = apply("ne", apply("mod", a, b), Literal(0, a.type))
    return apply("add", apply("div", a, b), apply("cast", inexact, to=a.type))
