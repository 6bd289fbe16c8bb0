"""Rearranges elements. A function gives a view where NumPy's does."""

import math
from collections.abc import Sequence

from vyre.array.array import Array
from vyre.array.namespace.arguments import (
    Axes,
    Shape,
    along,
    array,
    arrays,
    axes_of,
    axis_of,
    collection,
    copied,
    integers,
    tensor,
    the_axis,
)
from vyre.array.namespace.creation_functions import positions
from vyre.array.standard_ops import tensor_op
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand
from vyre.calls.observing import current_observer
from vyre.errors import BadValue
from vyre.ir import Type
from vyre.ir.types import promote
from vyre.spec.formula_functions import broadcast


@explained
def broadcast_shapes(*shapes: Shape) -> tuple[int, ...]:
    """Returns the shape to which some shapes broadcast. Raises ValueError if there is none."""
    given = [integers(each, "an extent") for each in shapes]
    if (common := broadcast((), *given)) is None:
        problem = "the shapes " + " and ".join(map(str, given)) + " do not broadcast"
        raise BadValue(problem, "make each axis equal, or 1, counting from the last")
    return common


@explained
def broadcast_to(x: Operand, /, shape: Shape) -> Array:
    """Returns a read-only view of x, repeated to fill a shape."""
    return tensor("broadcast", array(x), integers(shape, "an extent"))


@explained
def broadcast_arrays(*values: Operand) -> tuple[Array, ...]:
    """Returns each array in their common shape. One that had another is a read-only view."""
    given = arrays(values)
    shape = broadcast_shapes(*(each.shape for each in given))
    return tuple(x if x.shape == shape else broadcast_to(x, shape) for x in given)


@explained
def concat(values: Sequence[Operand], /, *, axis: int | None = 0) -> Array:
    """Returns the arrays joined along an axis, in their common type. None flattens them first."""
    if not (given := arrays(values)):
        raise BadValue("there is nothing to join", "pass at least one array")
    type = promote(*(each._declared.type for each in given))
    given = [x if x._declared.domain else x.astype(type, copy=False) for x in given]
    parts = [each.reshape(-1) for each in given] if axis is None else given
    joined: Array = tensor_op("concat")(parts, axis_of(axis or 0, parts[0].ndim))
    return joined


@explained
def stack(values: Sequence[Operand], /, *, axis: int = 0) -> Array:
    """Returns arrays of one shape, joined along a new axis."""
    return concat([expand_dims(each, axis) for each in arrays(values)], axis=axis)


@explained
def unstack(x: Operand, /, *, axis: int = 0) -> tuple[Array, ...]:
    """Returns a view of x at each position along an axis."""
    given = array(x)
    at = axis_of(axis, given.ndim)
    return tuple(given[along(at, k)] for k in range(given.shape[at]))


@explained
def expand_dims(x: Operand, /, axis: int | Sequence[int] = 0) -> Array:
    """Returns a view with new axes of one element, at these places in the result."""
    given = array(x)
    for each in sorted(axes_of(axis, given.ndim + len(integers(axis, "an axis")))):
        given = tensor("unsqueeze", given, each)
    return given


@explained
def squeeze(x: Operand, /, axis: Axes) -> Array:
    """Returns a view without some axes, or with None all, of one element.

    Raises ValueError if one has another extent.
    """
    shape = (given := array(x)).shape
    single = [k for k, extent in enumerate(shape) if extent == 1]
    if {*(axes := single if axis is None else axes_of(axis, given.ndim))} - {*single}:
        raise BadValue(f"{shape} cannot lose the axes {axis}", "name axes of one element")
    return given.reshape(tuple(extent for k, extent in enumerate(shape) if k not in axes))


@explained
def flip(x: Operand, /, *, axis: Axes = None) -> Array:
    """Returns a view with some axes reversed, by default all."""
    axes = axes_of(axis, (given := array(x)).ndim)
    return given[(*(slice(None, None, -1 if k in axes else None) for k in range(given.ndim)), ...)]


@explained
def permute_dims(x: Operand, /, axes: Sequence[int]) -> Array:
    """Returns a view with the axes of x in this order."""
    return tensor("permute", given := array(x), axes_of(axes, given.ndim))


@explained
def moveaxis(x: Operand, source: int | Sequence[int], destination: int | Sequence[int], /) -> Array:
    """Returns a view with some axes in new places, and the others in their old order."""
    ndim = (given := array(x)).ndim
    moved, places = axes_of(source, ndim), axes_of(destination, ndim)
    if len(moved) != len(places):
        raise BadValue(f"the axes {source} cannot go to {destination}", "give each one place")
    others, taken = (
        (k for k in range(ndim) if k not in moved),
        dict(zip(places, moved, strict=True)),
    )
    order = [taken[k] if k in taken else next(others) for k in range(ndim)]
    return given if order == sorted(order) else permute_dims(given, order)


@explained
def reshape(x: Operand, /, shape: Shape, *, copy: bool | None = None) -> Array:
    """Returns the same elements in another shape, of which one extent may be -1.

    It is a view if the strides allow, unless `copy` is true. With `copy=False`, needing a copy
    raises ValueError.
    """
    result = (given := array(x)).reshape(integers(shape, "an extent"))
    is_view = result._base is given._base
    if copy is False and not is_view:
        raise BadValue(f"no view of this array has the shape {shape}", "leave out copy=False")
    return result.copy() if copy and is_view else result


@explained
def repeat(x: Operand, repeats: Operand, /, *, axis: int | None = None) -> Array:
    """Returns x with each part along an axis repeated, by one count or by a count for each.

    With no axis, x is flattened first. An array of counts is waited for, since it gives the length.
    """
    given = array(x).reshape(-1) if axis is None else array(x)
    at = axis_of(axis or 0, given.ndim)
    before, extent, after = given.shape[:at], given.shape[at], given.shape[at + 1 :]
    if isinstance(repeats, int):
        repeated = broadcast_to(expand_dims(given, at + 1), (*before, extent, repeats, *after))
        return repeated.copy().reshape(*before, extent * repeats, *after)
    if observer := current_observer.get():
        observer.give_up("repeats by counts that the data decide")
    counts = broadcast_to(arrays((given, repeats))[1], extent)
    if (extent and counts.dtype.kind not in "iu") or tensor("any", counts < 0):
        raise BadValue("a count of repeats is negative, or no integer", "pass counts from 0 up")
    ends = collection("scan", counts.astype(Type.I64, copy=False))
    index = tensor("searchsorted", ends, positions(int(ends[-1]) if extent else 0, given), True)
    return tensor("index_select", given, index, at)


@explained
def roll(x: Operand, /, shift: int | Sequence[int], *, axis: Axes = None) -> Array:
    """Returns x with its elements moved along some axes, and round from the end to the start.

    With no axis, they move in the order of the flattened array.
    """
    result = given = array(x)
    if axis is None:
        return roll(given.reshape(-1), shift, axis=0).reshape(given.shape)
    shifts, axes = integers(shift, "a shift"), integers(axis, "an axis")
    (count,) = broadcast_shapes(len(shifts), len(axes))
    for k in range(count):
        at = axis_of(axes[k % len(axes)], given.ndim)
        cut = -shifts[k % len(shifts)] % max(given.shape[at], 1)
        parts = (result[along(at, each)] for each in (slice(cut, None), slice(cut)))
        result = concat([*parts], axis=at)
    return result.copy() if result is given else result


@explained
def tile(x: Operand, repetitions: Shape, /) -> Array:
    """Returns x, repeated so many times along each of its last axes, and along new ones."""
    given, counts = array(x), integers(repetitions, "a count")
    shape = (1,) * (len(counts) - given.ndim) + given.shape
    counts = (1,) * (len(shape) - len(counts)) + counts
    result = given.reshape(shape)
    for at, count in ((at, count) for at, count in enumerate(counts) if count != 1):
        before, after = result.shape[:at], result.shape[at:]
        rows = result.reshape(math.prod(before), 1, math.prod(after))
        repeated = broadcast_to(rows, (len(rows), count, rows.shape[2])).copy()
        result = repeated.reshape(*before, count * after[0], *after[1:])
    return result.copy() if result._base is given._base else result


@explained
def take(x: Operand, indices: Operand, /, *, axis: int | None = None) -> Array:
    """Returns the parts of x at some positions along an axis. A negative one counts from the end.

    A position outside the axis is an error.
    """
    given, index = arrays((x, indices))
    picked = given[along(the_axis(given, axis), _require_integers(index))]
    return copied(picked) if picked._base is given._base else picked


@explained
def take_along_axis(x: Operand, indices: Operand, /, *, axis: int = -1) -> Array:
    """Returns for each index the element of x at that position along an axis.

    The other axes of the two broadcast. A negative position counts from the end.
    """
    given, index = arrays((x, indices))
    at = axis_of(axis, given.ndim)
    if index.ndim != given.ndim:
        problem = f"the indices have {index.ndim} axes, and the array has {given.ndim}"
        raise BadValue(problem, "give them as many")
    common = broadcast_shapes(
        *((*each.shape[:at], *each.shape[at + 1 :]) for each in (given, index))
    )
    index = _require_integers(index).astype(Type.I64, copy=False)
    index = tensor("where", index < 0, index + given.shape[at], index)
    wide = (broadcast_to(y, (*common[:at], y.shape[at], *common[at:])) for y in (given, index))
    return tensor("gather", *wide, at)


def _require_integers(index: Array) -> Array:
    if index.dtype.kind in "iu":
        return index
    if index.size:
        raise BadValue(f"positions cannot be {index.dtype}", "pass integers")
    return index.astype(Type.I64)
