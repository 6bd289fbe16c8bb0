"""Moving several consecutive elements with the widest loads and stores that fit them."""

from collections.abc import Sequence
from functools import reduce

from vyre.ir import nodes as n
from vyre.ir.builder import TEMPORARY, Builder, stem_of
from vyre.ir.operators import apply, u32
from vyre.ir.types import NARROW, VECTORS, WORDS, Type


def load_block(code: Builder, buffer: str, type: Type, block: n.Expr, count: int) -> list[n.Expr]:
    """The `count` elements from `block * count` on. `count` is a power of two."""
    view, indexes = _accesses(code, type, block, count)
    items = [code.let(f"{stem_of(buffer)}_block", n.Load(buffer, at, view)) for at in indexes]
    return [element for item in items for element in unpack(item, view, type)]


def store_block(
    code: Builder, buffer: str, type: Type, block: n.Expr, values: Sequence[n.Expr]
) -> None:
    """Writes `values` from `block * len(values)` on. Their number is a power of two."""
    view, indexes = _accesses(code, type, block, len(values))
    each = len(values) // len(indexes)
    items = [pack(values[at : at + each], view, type) for at in range(0, len(values), each)]
    if len(items) > 1:
        items = [code.atom(TEMPORARY, item) for item in items]
    for index, item in zip(indexes, items, strict=True):
        code.emit(n.Store(buffer, index, item, view, at=code.at))


def as_element(value: n.Expr, type: Type) -> n.Expr:
    """A value as one loaded from a buffer of `type`. U8, I8 and Bytes stand for one another."""
    if value.type is type.loaded:
        return value
    return apply("cast", apply("cast", value, to=Type.U8), to=type.loaded)


def _accesses(code: Builder, type: Type, block: n.Expr, count: int) -> tuple[Type, list[n.Expr]]:
    view = type if count == 1 else WORDS.get(min(count * type.size, 16), type)
    accesses = count * type.size // view.size
    if accesses == 1:
        return view, [block]
    # A block far out of bounds must not wrap round into them.
    block = apply("min", block, u32(Type.U32.max // accesses))
    first = code.atom("first", apply("mul", block, u32(accesses)))
    return view, [apply("add", first, u32(k)) for k in range(accesses)]


def unpack(item: n.Expr, view: Type, type: Type) -> list[n.Expr]:
    """The elements of `type` in an item that was loaded through `view`."""
    if view is type:
        return [item]
    if view.size == type.size == 16:
        return [apply("bitcast", item, to=type)]
    lanes = range(view.size // 4)
    words = [apply("lane", item, u32(k)) for k in lanes] if view in VECTORS else [item]
    if type.size < 4:
        words = [
            apply("shr", w, u32(shift)) for w in words for shift in range(0, 32, 8 * type.size)
        ]
    if type in NARROW:
        return [apply("cast", word, to=type) for word in words]
    if type.size == 1 and not type.floating:
        return [apply("cast", apply("and", byte, u32(0xFF)), to=type.loaded) for byte in words]
    if type.size == 8:
        words = [apply("pack", *words[k : k + 2]) for k in lanes[::2]]
    return [apply("bitcast", word, to=type) for word in words]


def pack(values: Sequence[n.Expr], view: Type, type: Type) -> n.Expr:
    """The item that holds elements of `type`, for a store through `view`."""
    if view is type:
        return values[0]
    if view.size == type.size == 16:
        return apply("bitcast", values[0], to=view)
    if type.size < 4 and not type.floating:
        mask = u32(type.unsigned.max)
        words = [apply("and", apply("cast", value, to=Type.U32), mask) for value in values]
    elif type.size == 8:
        pairs = [apply("bitcast", value, to=Type.VEC2) for value in values]
        words = [apply("lane", pair, u32(k)) for pair in pairs for k in (0, 1)]
    else:
        words = [apply("bitcast", value, to=Type.U32) for value in values]
    if (each := 4 // type.size) > 1:
        placed = [apply("shl", word, u32(8 * type.size * k % 32)) for k, word in enumerate(words)]
        words = [
            reduce(lambda a, b: apply("or", a, b), placed[k : k + each])
            for k in range(0, len(placed), each)
        ]
    return apply("pack", *words) if view in VECTORS else words[0]
