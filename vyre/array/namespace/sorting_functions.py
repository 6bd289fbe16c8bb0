"""Sorts along an axis, and what follows from a sort. NaNs come last, and the zeros are equal."""

from typing import Literal, NamedTuple

from vyre.array.array import Array
from vyre.array.namespace.arguments import (
    along,
    array,
    arrays,
    axis_of,
    collection,
    operands,
    tensor,
)
from vyre.array.namespace.manipulation_functions import flip, moveaxis, take
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand
from vyre.calls.signatures import remembering
from vyre.errors import BadValue
from vyre.ir import Type
from vyre.ir.types import promote


class TopK(NamedTuple):
    """The greatest elements, and their positions along the axis."""

    values: Array
    indices: Array


def _flat_order(x: Array) -> Array:
    """Complex numbers go by their real parts and then by their imaginary ones, as in NumPy."""
    if not x._declared.type.complex:
        return collection("argsort", x)
    order = _flat_order((flat := x.reshape(-1)).imag)
    for keys in (flat.real, flat != flat):
        order = collection("sort_pairs", tensor("index_select", keys, order), order)
    return order


def _ascending(lines: Array) -> Array:
    """Sorts all the elements at once, and then brings those of each line together again."""
    order = _flat_order(lines)
    if lines.ndim == 1:
        return order
    length = max(lines.shape[-1], 1)
    numbers = (order // length).astype(Type.U32)
    return collection("sort_pairs", numbers, order).reshape(lines.shape) % length


@remembering
def argsort(
    x: Operand, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Array:
    """Returns the positions that would sort x along an axis. Equal elements keep their order."""
    lines = moveaxis(array(x), axis, -1)
    if not descending:
        return moveaxis(_ascending(lines), -1, axis)
    return moveaxis(lines.shape[-1] - 1 - flip(_ascending(flip(lines, axis=-1)), axis=-1), -1, axis)


@remembering
def sort(x: Operand, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """Returns x sorted along an axis. Equal elements keep their order."""
    at = axis_of(axis, (given := array(x)).ndim)
    if given.ndim == 1 and not (descending or given._declared.type.complex):
        return collection("sort", given).astype(given.dtype, copy=False)
    return tensor("gather", given, argsort(given, axis=at, descending=descending), at)


@explained
def top_k(x: Operand, /, k: int, axis: int = -1) -> TopK:
    """Returns the `k` greatest elements along an axis, greatest first, and their positions.

    A NaN is the greatest, and of equal elements the earlier comes first. Raises ValueError if the
    axis has fewer than `k`.
    """
    at = axis_of(axis, (given := array(x)).ndim)
    if not 0 <= k <= given.shape[at]:
        raise BadValue(f"an axis of {given.shape[at]} has no top {k}", "pass k within its extent")
    indices = argsort(given, axis=at, descending=True)[along(at, slice(k))].copy()
    return TopK(tensor("gather", given, indices, at), indices)


@explained
def argmax(x: Operand, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """Returns the first position of the greatest element or of a NaN, along an axis or in all."""
    return tensor("argmax", array(x), axis, keepdims)


@explained
def argmin(x: Operand, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """Returns the first position of the least element or of a NaN, along an axis or in all."""
    return tensor("argmin", array(x), axis, keepdims)


@explained
def nonzero(x: Operand, /) -> tuple[Array, ...]:
    """Returns the positions of the elements that are not zero, as an array for each axis."""
    if not (given := array(x)).ndim:
        raise BadValue("an array with no axes has no positions", "give it an axis first")
    found = tensor("nonzero", given != 0 if given._declared.type.complex else given)
    return tuple(found[k] for k in range(given.ndim))


@remembering
def where(condition: Operand, x1: Operand, x2: Operand, /) -> Array:
    """Returns x1 where the condition is true, and elsewhere x2."""
    mask, a, b = operands(condition, x1, x2)
    if type(a) is Array and type(b) is Array and not (a._declared.domain or b._declared.domain):
        type_ = promote(a._declared.type, b._declared.type)
        a, b = a.astype(type_, copy=False), b.astype(type_, copy=False)
    return tensor("where", mask.astype(bool, copy=False) if type(mask) is Array else mask, a, b)


@explained
def searchsorted(
    x1: Operand,
    x2: Operand,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Operand | None = None,
) -> Array:
    """Returns the first place, or the last, at which each of x2 could go into the sorted x1.

    `sorter` has the positions that sort x1, if that is not in order.
    """
    if side not in ("left", "right"):
        raise BadValue(f"side cannot be {side!r}", 'use "left" or "right"')
    ordered = array(x1) if sorter is None else take(x1, sorter)
    return tensor("searchsorted", *arrays((ordered, x2)), side == "right")
