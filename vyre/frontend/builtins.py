"""The functions that every kernel can call."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import TYPE_CHECKING

from vyre.frontend import arrays
from vyre.frontend.values import (
    Builtin,
    FailureCode,
    Memory,
    Value,
    as_memory,
    as_type,
    common_type,
    constant,
    convert,
    describe,
    mismatch,
    operate,
    typed,
)
from vyre.ir import blocks, exact, operators, reports
from vyre.ir import nodes as n
from vyre.ir.builder import TEMPORARY
from vyre.ir.byte_products import TEAM, TILE_OPERANDS, TILE_PRODUCTS
from vyre.ir.floats import APPROXIMATE
from vyre.ir.operators import apply, u32
from vyre.ir.types import NARROW_FLOATS, UNSIGNED, VALUES, WORDS, Type
from vyre.spec.source import KernelError

if TYPE_CHECKING:
    from vyre.frontend.expressions import Expressions

_MAX_BLOCK = 64

ANYWHERE: dict[str, Value] = {type.value: type for type in (*VALUES, Type.BYTES)}
"""What every kernel sees."""

COOPERATIVE: dict[str, Value] = {name: n.Id(name) for name in n.IDS}
"""What only the kernels of passes see: an elementwise result cannot depend on the grid."""

_Function = Callable[..., Value]


def _builtin(table: dict[str, Value]) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        name = function.__name__.removeprefix("_")
        table[name] = Builtin(name, function)
        return function

    return register


def _block_size(count: int) -> int:
    if count.bit_count() != 1 or not 0 < count <= _MAX_BLOCK:
        raise mismatch(f"a block has {count} elements", f"use a power of two up to {_MAX_BLOCK}")
    return count


def _operator(op: str, frame: Expressions, *values: Value) -> Value:
    if op in ("min", "max") and len(values) > 1:
        if all(isinstance(value, int) for value in values):
            return (min if op == "min" else max)(constant(value, op) for value in values)
        return reduce(partial(operate, op), values)
    if len(values) != (arity := operators.OPERATORS[op].arity):
        raise KernelError("bad-call", f"{op}() got {len(values)} arguments", f"pass {arity}")
    if op == "fma" and common_type(values) in NARROW_FLOATS:
        return frame.call_helper(frame.unit.prelude["narrow_fma"], values)
    return operate(op, *values)


def _approximate(op: str, frame: Expressions, *values: Value) -> Value:
    if frame.unit.definition.ulp is None:
        fix = "declare `ulp` in the spec, or use the strict operator"
        raise KernelError("no-error-bound", f"{op} differs from one device to another", fix)
    return _operator(op, frame, *values)


@_builtin(ANYWHERE)
def _hardware_fma(frame: Expressions, a: Value, b: Value, c: Value) -> Value:
    result = operate("hardware_fma", a, b, c)
    feature = "f64" if result.type is Type.F64 else "fma"
    if feature not in frame.unit.features and frame.unit.definition.ulp is None:
        fix = f'use it in a variant that requires "{feature}", or use fma()'
        raise KernelError("bad-call", "hardware_fma is right only on some devices", fix)
    return result


@_builtin(ANYWHERE)
def _print(_: Expressions, *values: Value) -> Value:
    """Only a misplaced call comes here. `debugging` compiles the statement."""
    raise KernelError("syntax", "print gives no value", "put it on a line of its own in a function")


@_builtin(ANYWHERE)
def _len(_: Expressions, value: Value) -> Value:
    if isinstance(value, tuple):
        return len(value)
    memory = as_memory(value)
    if memory.view.size > memory.type.size:
        return operators.ceil_div(n.Length(memory.name), u32(memory.view.size // memory.type.size))
    if memory.view.size < memory.type.size:
        return apply("mul", n.Length(memory.name), u32(memory.type.size // memory.view.size))
    return arrays.length_of(memory)


@_builtin(ANYWHERE)
def _ceil_div(_: Expressions, a: Value, b: Value) -> Value:
    if isinstance(a, int) and isinstance(b, int):
        return exact.ceil_div(a, b)
    type = operate("div", a, b).type
    if type not in UNSIGNED:
        raise mismatch(f"ceil_div does not take {type}", "give it unsigned operands")
    return operators.ceil_div(typed(a, type), typed(b, type))


def _total(op: ast.operator, frame: Expressions, values: Value) -> Value:
    if not isinstance(values, tuple) or not values:
        raise mismatch(f"{describe(values)} has no items", "pass a tuple with one or more")
    return reduce(partial(frame.binary, op), values)


@_builtin(ANYWHERE)
def _pow(_: Expressions, base: Value, exponent: Value, modulus: Value) -> Value:
    numbers = [constant(each, "an operand of pow()") for each in (base, exponent, modulus)]
    try:
        return pow(numbers[0], numbers[1], numbers[2])
    except ValueError as error:
        raise mismatch(f"pow() has no result: {error}", "pass another modulus") from None


@_builtin(ANYWHERE)
def _type_of(_: Expressions, value: Value) -> Value:
    return value.view if isinstance(value, Memory) else typed(value).type


@_builtin(ANYWHERE)
def _bitcast(_: Expressions, value: Value, type: Value) -> Value:
    expr, target = typed(value), as_type(type)
    if not operators.accepts("bitcast", [expr], target):
        problem = f"there is no bitcast from {expr.type} to {target}"
        raise KernelError("bad-cast", problem, "use types of one size")
    return apply("bitcast", expr, to=target)


@_builtin(ANYWHERE)
def _view(_: Expressions, buffer: Value, type: Value) -> Value:
    if as_type(type) not in WORDS.values():
        raise mismatch(f"a buffer has no view as {type}", "use U32, Vec2U32 or Vec4U32")
    memory, view = as_memory(buffer), as_type(type)
    return replace(memory, view=view, shape=memory.shape if view.size == memory.type.size else None)


@_builtin(ANYWHERE)
def _load(frame: Expressions, buffer: Value, block: Value, count: Value) -> Value:
    memory, size = as_memory(buffer), _block_size(constant(count, "the size of a block"))
    index = typed(block, Type.U32)
    return tuple(blocks.load_block(frame.code, memory.name, memory.view, index, size))


@_builtin(COOPERATIVE)
def _store(frame: Expressions, buffer: Value, block: Value, values: Value) -> None:
    memory = as_memory(buffer)
    if not isinstance(values, tuple):
        raise mismatch(f"store() got {describe(values)}", "give it a tuple, or write buffer[i] = x")
    _block_size(len(values))
    exprs = [typed(value, memory.view.loaded) for value in values]
    blocks.store_block(frame.code, memory.name, memory.view, typed(block, Type.U32), exprs)


def _array(
    role: n.Role, frame: Expressions, type: Value, length: Value, clear: Value = True
) -> Value:
    is_local = frame.defining is None
    if is_local and role is n.Role.WORKGROUP:
        fix = "declare it above the functions, as `name = shared(U32, 256)`"
        raise KernelError("syntax", "a shared array is declared inside a function", fix)
    if not (is_local or frame.unit.group_size):
        problem = "an array at the top level would carry values from one element to the next"
        raise KernelError("syntax", problem, "declare it in a function, and pass it to the others")
    name, cleared = frame.defining or frame.assigning, bool(constant(clear, "clear"))
    linker = frame.unit.linker
    memory = arrays.declare(linker, frame.code, name, role, as_type(type), length, clear=cleared)
    if is_local and cleared:
        arrays.zero(frame.code, memory)
    return memory


@_builtin(COOPERATIVE)
def _barrier(frame: Expressions) -> None:
    frame.code.emit(n.Barrier(at=frame.code.at))


@_builtin(COOPERATIVE)
def _fail(frame: Expressions, error: Value, position: Value, offset: Value = None) -> None:
    if not isinstance(error, FailureCode):
        raise mismatch(f"fail() got {describe(error)}", "name a key of the spec's [errors]")
    if bool(error.failure.record) != (offset is not None):
        fix = (
            "write fail(NAME, record, offset) if the error has `record`, else fail(NAME, position)"
        )
        raise KernelError("bad-call", "fail() does not suit its error", fix)
    code, position = frame.code, typed(frame.settled(position), Type.U32)
    capped = apply("min", position, u32(Type.U32.max - 1))
    code.emit(frame.unit.linker.report(error.failure, capped, code.at))
    if offset is not None:
        within = convert(offset, Type.I64)
        code.emit(n.Store(reports.FAILURE_OFFSETS, position, within, Type.I64, at=code.at))


@_builtin(COOPERATIVE)
def _resize(frame: Expressions, buffer: Value, length: Value) -> None:
    name = as_memory(buffer).name
    if name not in frame.unit.linker.counted or name in frame.unit.split_inputs():
        raise mismatch(f"{name} has a fixed length", "give it a capacity or an estimate instead")
    _report(frame, name, length)


@_builtin(COOPERATIVE)
def _leave(frame: Expressions, buffer: Value, length: Value) -> None:
    name, counted = as_memory(buffer).name, frame.unit.linker.counted
    if name not in frame.unit.split_inputs():
        raise mismatch(f"no window cuts {name}", "name an input of window.split, under `if more:`")
    if name not in counted:
        counted.append(name)
    _report(frame, name, length)


def _report(frame: Expressions, name: str, length: Value) -> None:
    word, value = u32(frame.unit.linker.counted.index(name)), typed(length, Type.U32)
    frame.code.emit(n.Store(reports.LENGTHS, word, value, Type.U32, at=frame.code.at))


def _atomic(op: str, frame: Expressions, buffer: Value, index: Value, *values: Value) -> Value:
    memory = as_memory(buffer)
    if memory.view is not Type.U32:
        raise mismatch(f"atomics work on U32, not {memory.view}", "pass view(buffer, U32)")
    _, position = arrays.element(frame.unit.linker, frame.code, memory, index)
    args = (position, *(typed(value, Type.U32) for value in values))
    return frame.code.let(TEMPORARY, n.Atomic(op, memory.name, args))


def _collective(op: str, frame: Expressions, args: tuple[n.Expr, ...], width: Value) -> Value:
    team = constant(frame.unit.group_size if width is None else width, "the width of a team")
    return frame.code.let(TEMPORARY, n.Collective(op, args, team, args[0].type))


def _fold(op: str, frame: Expressions, value: Value, width: Value = None) -> Value:
    return _collective(op, frame, (typed(value),), width)


def _match(op: str, frame: Expressions, key: Value, bits: Value = 32, width: Value = None) -> Value:
    args = (typed(key, Type.U32), typed(constant(bits, "the number of bits"), Type.U32))
    return _collective(op, frame, args, width)


@_builtin(COOPERATIVE)
def _group_broadcast(frame: Expressions, value: Value, lane: Value, width: Value = None) -> Value:
    return _collective("broadcast", frame, (typed(value), typed(lane, Type.U32)), width)


@_builtin(COOPERATIVE)
def _group_product(frame: Expressions, a: Value, b: Value, totals: Value) -> Value:
    words = [each if isinstance(each, tuple) else () for each in (a, b, totals)]
    type = common_type([word for each in words for word in each]) or Type.U32
    op = next((name for name, own in TILE_PRODUCTS.items() if own is type), None)
    if op is None or [4 * len(each) for each in words] != [each.size for each in TILE_OPERANDS]:
        fix = "pass tuples of 4, 2 and 4 words, which are all U32 or all I32"
        raise mismatch("group_product() does not take these operands", fix)
    bits = ([apply("cast", typed(word, type), to=Type.U32) for word in each] for each in words)
    product = n.Collective(op, tuple(apply("pack", *x) for x in bits), TEAM, TILE_OPERANDS[-1])
    result = frame.code.let(TEMPORARY, product)
    return tuple(apply("cast", apply("lane", result, u32(k)), to=type) for k in range(4))


def _family(table: dict[str, Value], prefix: str, run: _Function, *ops: str) -> None:
    table.update({prefix + op: Builtin(prefix + op, partial(run, op)) for op in ops})


_family(ANYWHERE, "", _operator, "div", "mod", "mul_hi", "dot_bytes", "min", "max", "sqrt", "fma")
_family(ANYWHERE, "", _approximate, *APPROXIMATE)
_family(ANYWHERE, "", _operator, "popcount", "clz", "ctz", "reverse_bits")
_family(COOPERATIVE, "atomic_", _atomic, *operators.ATOMICS)
_family(COOPERATIVE, "group_", _fold, *operators.FOLDS, "scan")
_family(COOPERATIVE, "group_", _match, "rank", "peers")
COOPERATIVE["shared"] = Builtin("shared", partial(_array, n.Role.WORKGROUP))
ANYWHERE["sum"] = Builtin("sum", partial(_total, ast.Add()))
ANYWHERE["prod"] = Builtin("prod", partial(_total, ast.Mult()))
ANYWHERE["private"] = Builtin("private", partial(_array, n.Role.PRIVATE))
