"""Declaring arrays, and indexing buffers along several axes."""

import math
from dataclasses import replace
from functools import partial, reduce

from vyre.frontend import advice
from vyre.frontend import values as v
from vyre.frontend.unit import Linker
from vyre.frontend.values import Extents, Memory, Value
from vyre.ir import nodes as n
from vyre.ir.builder import TEMPORARY, Builder
from vyre.ir.operators import apply, u32
from vyre.ir.types import Type
from vyre.spec import layouts
from vyre.spec.formula_functions import RANK


def declare(
    linker: Linker, code: Builder, name: str, role: n.Role, type: Type, shape: Value, *, clear: bool
) -> Memory:
    """Adds a workgroup or private array. `shape` is its length, or a tuple of extents."""
    given = shape if isinstance(shape, tuple) else (shape,)
    extents = tuple(v.constant(each, "the length of an array") for each in given)
    if min(extents, default=-1) < 0:
        raise v.mismatch(f"an array cannot have the shape {extents}", "give it lengths above 0")
    length = v.typed(math.prod(extents), Type.U32)
    memory = linker.buffer(name, type, role, length, clear=clear, at=code.at)
    return replace(memory, shape=extents)


def zero(code: Builder, memory: Memory) -> None:
    """Emits the loop that clears a declared array. It belongs to no line of the kernel."""
    counter = n.Var(code.names.fresh("k"), Type.U32)
    store = n.Store(memory.name, counter, n.Literal(0, memory.type.loaded), memory.type)
    code.emit(n.Loop(counter.name, u32(0), length_of(memory), 1, (store,)))


def length_of(memory: Memory) -> n.Expr:
    """Returns how many elements of its own type a buffer has. For an array that is a constant."""
    shape = memory.shape if isinstance(memory.shape, tuple) else ()
    fixed = [each for each in shape if isinstance(each, int)]
    return u32(math.prod(fixed)) if shape and len(fixed) == len(shape) else n.Length(memory.name)


def element(linker: Linker, code: Builder, buffer: Value, index: Value) -> tuple[Memory, n.Expr]:
    """Returns a buffer, and the flat position in it of an index or of a tuple of them.

    Out of bounds on any axis, that is the buffer's length, where no element is.
    """
    if isinstance(buffer, tuple):
        raise v.mismatch("the items of a tuple are fixed", advice.FOR_ARRAYS)
    if isinstance(buffer, n.Load):
        raise v.mismatch(f"{v.describe(buffer)} is not a buffer", "for two axes, write x[i, j]")
    memory = v.as_memory(buffer)
    if not isinstance(index, tuple):
        return memory, v.typed(index, Type.U32)
    shape = shape_of(memory)
    extents = all_extents(linker, shape, len(index)) if isinstance(shape, Extents) else shape
    if len(extents) != len(index):
        problem = f"{memory.name} has {len(extents)} axes, and gets {len(index)} indexes"
        raise v.mismatch(problem, "give it one for each axis, or a single flat one")
    axes = [
        (code.atom(TEMPORARY, v.typed(each, Type.U32)), v.typed(extent, Type.U32))
        for each, extent in zip(index, extents, strict=True)
    ]
    flat = axes[0][0]
    for position, extent in axes[1:]:
        flat = apply("add", apply("mul", flat, extent), position)
    inside = reduce(partial(apply, "and"), (apply("lt", *axis) for axis in axes))
    return memory, apply("select", inside, flat, length_of(memory))


def shape_of(memory: Memory) -> tuple[int | n.Expr, ...] | Extents:
    """Returns `memory.shape`, as a kernel reads it."""
    if memory.shape is None:
        fix = (
            "index it with one number. An input has a shape only in an op with a layout, an output "
            "needs `like`, `shape` or `columns`, and a buffer that a window splits is flat"
        )
        raise v.mismatch(f"{memory.name} has no shape here", fix)
    return memory.shape


def extent(linker: Linker, shape: Extents, axis: int) -> n.Expr:
    """Returns one extent of a port. A call must then give it that axis."""
    least = max(axis + 1, -axis)
    problem = f"{shape.port} of {shape.op} has fewer than {least} axes"
    _require_axes(linker, shape, "ge", least, n.Failure(problem, f"give it at least {least}"))
    return _extent(linker, shape, axis)


def all_extents(linker: Linker, shape: Extents, count: int) -> tuple[n.Expr, ...]:
    """Returns the extents of a port. A call must then give it `count` axes."""
    problem = f"{shape.port} of {shape.op} does not have {count} axes"
    _require_axes(linker, shape, "eq", count, n.Failure(problem, f"give it exactly {count}"))
    return tuple(_extent(linker, shape, axis) for axis in range(count))


def _extent(linker: Linker, shape: Extents, axis: int) -> n.Expr:
    return linker.parameter(layouts.extent_parameter(shape.port, axis), Type.U32, reserved=True)


def _require_axes(linker: Linker, shape: Extents, op: str, count: int, failure: n.Failure) -> None:
    if not 0 < count <= RANK:
        raise v.mismatch(f"this needs {count} axes of {shape.port}", f"use 1 to {RANK}")
    axes = linker.parameter(layouts.rank_parameter(shape.port), Type.U32, reserved=True)
    requirement = n.Requirement(apply(op, axes, u32(count)), failure)
    if requirement not in linker.requirements:
        linker.requirements.append(requirement)
