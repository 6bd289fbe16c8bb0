"""What a kernel expression can stand for, and the rules that give numbers their types.

Python's own `int` and `bool` are constants that have no type yet: they are exact, and take the type
of whatever they meet. IR expressions are run-time values. All else exists at compile time only.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from vyre.errors import Location
from vyre.frontend.complex_numbers import joined, parts_of
from vyre.ir import nodes as n
from vyre.ir import operators
from vyre.ir.types import INTEGERS, NARROW_FLOATS, SCALARS, Type
from vyre.spec.source import KernelError

if TYPE_CHECKING:
    from vyre.frontend.unit import Unit

_BY_WAY_OF_F32 = "add sub mul div mod sqrt min max eq ne lt le gt ge".split()
"""F32 has over twice the digits of a narrower float, so rounding these twice changes no result."""


@contextmanager
def placing(at: Location | None) -> Iterator[None]:
    """Gives a place to an error that has none yet."""
    try:
        yield
    except KernelError as error:
        error.at = error.at or at
        raise


class AlreadyReported(Exception):
    """Abandons a statement that depends on something whose own fault is on record."""


@dataclass(frozen=True, slots=True)
class FloatConstant(n.Literal):
    """A float in a kernel's text. It is an F32, but beside another float it takes that type."""

    digits: float = 0.0

    @classmethod
    def of(cls, number: float) -> FloatConstant:
        """The constant for a number in the text."""
        return cls(Type.F32.literal(number), Type.F32, number)


@dataclass(frozen=True)
class Extents:
    """The shape of an op's input or output, whose number of axes only a call can tell."""

    op: str
    port: str


@dataclass(frozen=True)
class Memory:
    """A buffer, seen as an array of `view`. With no `shape`, it has only a flat index."""

    name: str
    type: Type
    view: Type
    shape: tuple[int | n.Expr, ...] | Extents | None = None


@dataclass(frozen=True)
class Choice:
    """A parameter with named choices: `op.sum` says whether `op` is "sum"."""

    choices: tuple[str, ...]
    chosen: str


@dataclass(frozen=True)
class FailureCode:
    """A key of the spec's `[errors]`."""

    failure: n.Failure


@dataclass(frozen=True)
class Helper:
    """A function in kernel text. The prelude's have no origin: their faults are their callers'."""

    tree: ast.FunctionDef
    origin: str | None
    unit: Unit


@dataclass(frozen=True)
class Namespace:
    """`domain`, whose attributes are the names of the domain's own kernel."""

    unit: Unit


@dataclass(frozen=True)
class Builtin:
    """A function of the language itself."""

    name: str
    run: Callable[..., Value]


Value = (
    int
    | n.Expr
    | Type
    | Memory
    | Extents
    | Choice
    | FailureCode
    | Helper
    | Namespace
    | Builtin
    | tuple["Value", ...]
    | None
)


def describe(value: Value) -> str:
    """A value's kind, for a message."""
    match value:
        case bool():
            return "a Bool"
        case int():
            return f"the number {value}"
        case Type():
            return f"the type {value}"
        case Memory():
            return "a buffer"
        case Extents():
            return f"the shape of {value.port}"
        case tuple():
            return f"a tuple of {len(value)}"
        case Helper() | Builtin():
            return "a function"
        case Choice():
            return "a choice"
        case FailureCode():
            return "an error"
        case Namespace():
            return "the domain"
        case None:
            return "nothing"
    return f"a value of type {value.type}"


def mismatch(problem: str, fix: str) -> KernelError:
    """A fault of types."""
    return KernelError("type-mismatch", problem, fix)


def as_memory(value: Value) -> Memory:
    """A value that must be a buffer."""
    if not isinstance(value, Memory):
        raise mismatch(f"{describe(value)} is not a buffer", "name a buffer here")
    return value


def as_type(value: Value) -> Type:
    """A value that must be a type."""
    if not isinstance(value, Type):
        raise mismatch(f"{describe(value)} is not a type", "name a type here, such as U32")
    return value


def typed(value: Value, type: Type | None = None) -> n.Expr:
    """A value as an expression of `type`. With no type, a bare number is U32, or I32 below 0."""
    if isinstance(value, bool):
        value = n.Literal(int(value), Type.BOOL)
    elif isinstance(value, FloatConstant):
        own = type if type and type.floating else Type.F32
        value = n.Literal(own.literal(value.digits), own)
    elif isinstance(value, int):
        type = type or (Type.I32 if value < 0 else Type.U32)
        if type.floating and _is_exact(type, value):
            return n.Literal(type.literal(value), type)
        if type not in INTEGERS or not type.min <= value <= type.max:
            wider = "" if type.floating else f"U64({value}) for a wider type, or "
            fix = f"write {wider}{type}({value}) to convert it"
            raise mismatch(f"the number {value} is no {type}", fix)
        return n.Literal(value, type)
    if not isinstance(value, n.Expr):
        raise mismatch(f"{describe(value)} is not a number", "use a number, or index it")
    if type and value.type is not type:
        problem = f"this is {value.type} where {type} is needed"
        other = f", or what it meets with {value.type}(...)" if value.type.floating else ""
        raise mismatch(problem, f"convert it with {type}(...){other}")
    return value


def _is_exact(type: Type, number: int) -> bool:
    return type.number(type.literal(number)) == number


def is_double(value: Value) -> bool:
    """Whether a value is an F64."""
    return isinstance(value, n.Expr) and value.type is Type.F64


def float_type(values: Sequence[Value]) -> Type:
    """The type of the first float that is no constant of the text, or else F32."""
    exprs = (x for x in values if isinstance(x, n.Expr) and not isinstance(x, FloatConstant))
    return next((each.type for each in exprs if each.type.floating), Type.F32)


def common_type(values: Sequence[Value]) -> Type | None:
    """The type of the first value that has one; failing that, I32 if any number is negative."""
    for value in values:
        if isinstance(value, FloatConstant):
            return float_type(values)
        if isinstance(value, n.Expr):
            return value.type
    return Type.I32 if any(isinstance(value, int) and value < 0 for value in values) else None


def constant(value: Value, what: str) -> int:
    """A number that is known at compile time."""
    if isinstance(value, n.Literal) and not value.type.floating:
        return value.value
    if not isinstance(value, int):
        fix = "use numbers, constants, group_size and the variables of unroll()"
        raise KernelError("not-constant", f"{what} is not a compile-time integer", fix)
    return value


def truth(value: Value) -> bool | n.Expr:
    """A condition: a Python bool if it is known at compile time."""
    condition = convert(value, Type.BOOL)
    return bool(condition.value) if isinstance(condition, n.Literal) else condition


def convert(value: Value, type: Type) -> n.Expr:
    """`type(value)`, where an integer wraps and a float saturates."""
    floating = isinstance(value, n.Expr) and value.type.floating
    if isinstance(value, n.Expr) and value.type.complex and value.type is not type:
        parts = parts_of(value)
        if type.complex:
            return joined(convert(parts[0], type.part), convert(parts[1], type.part), type)
        if type is not Type.BOOL:
            problem = f"a cast from {value.type} to {type} would drop the imaginary part"
            raise KernelError("bad-cast", problem, "take its .real")
        return operators.apply("or", *(convert(each, type) for each in parts))
    if type.complex and getattr(value, "type", None) is not type:
        return joined(convert(value, type.part), n.Literal(0, type.part), type)
    if type is Type.BYTES:
        word = convert(value, Type.U32)
        return operators.apply("min" if floating else "and", word, operators.u32(0xFF))
    if isinstance(value, int) and type.floating:
        return n.Literal(type.literal(value), type)
    if isinstance(value, int) and type in SCALARS:
        return n.Literal(int(bool(value)) if type is Type.BOOL else type.wrap(value), type)
    expr = typed(value, type if isinstance(value, FloatConstant) and type.floating else None)
    if (
        expr.type is not type
        and Type.F32 not in (expr.type, type)
        and {expr.type, type} & {*NARROW_FLOATS}
    ):
        expr = convert(expr, Type.F32)
    if expr.type is not type and not operators.accepts("cast", [expr], type):
        problem = f"there is no cast from {expr.type} to {type}"
        raise KernelError("bad-cast", problem, "use bitcast() between types of one size")
    return operators.apply("cast", expr, to=type)


def by_way_of_f32(function: Callable[..., Value], values: Sequence[Value], type: Type) -> n.Expr:
    """A function of F32 applied to narrower floats. A float result is rounded to their type."""
    result = typed(function(*(convert(typed(value, type), Type.F32) for value in values)))
    return convert(result, type) if result.type.floating else result


def operate(op: str, *values: Value) -> n.Expr:
    """An IR operator applied to values, with bare numbers given the type of the others."""
    type = common_type(values)
    if type in NARROW_FLOATS and op in _BY_WAY_OF_F32:
        return by_way_of_f32(partial(operate, op), values, type)
    if type in NARROW_FLOATS and op == "neg":
        bits = operators.apply("bitcast", typed(values[0]), to=Type.U32)
        return operators.apply("bitcast", operate("xor", bits, 1 << type.bits - 1), to=type)
    if op in ("shl", "shr") and isinstance(values[1], n.Expr) and values[1].type in INTEGERS:
        type = typed(values[0], type).type
        values = (values[0], convert(values[1], type) if type in INTEGERS else values[1])
    elif op in ("and", "or", "xor") and type in INTEGERS:
        # So that `x & ~3` works, a negative mask stands for its bits.
        values = tuple(
            convert(v, type) if isinstance(v, int) and -type.max <= v < 0 else v for v in values
        )
    args = [typed(value, type) for value in values]
    row = operators.OPERATORS[op]
    if not operators.accepts(op, args, row.result or args[0].type):
        fix = f"give it {row.arity} of one type, out of " + ", ".join(row.types)
        raise mismatch(f"{op} does not take ({', '.join(arg.type for arg in args)})", fix)
    return operators.apply(op, *args)
