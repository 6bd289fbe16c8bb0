"""Shapes, and the functions that rearrange, join and pad arrays into new ones."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import vyre as xp
from vyre import Array
from vyre.array.namespace.arguments import Axes, Shape, along, array, arrays, axis_of, integers
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand
from vyre.errors import BadValue, LacksOption
from vyre.numpy.creation import copy
from vyre.numpy.views import atleast_1d, atleast_2d

__all__ = [
    "append",
    "apply_along_axis",
    "column_stack",
    "concatenate",
    "delete",
    "hstack",
    "isscalar",
    "ndim",
    "pad",
    "repeat",
    "roll",
    "shape",
    "size",
    "stack",
    "take",
    "take_along_axis",
    "tile",
    "unravel_index",
    "vstack",
]


def flattened(a: Operand, axis: int | None) -> tuple[Array, int]:
    """Returns an array and an axis from 0. With no axis, the array is made flat."""
    given = array(a)
    return (given.reshape(-1), 0) if axis is None else (given, axis_of(axis, given.ndim))


@explained
def shape(a: Operand) -> tuple[int, ...]:
    """Returns the extent of each axis."""
    return array(a).shape


@explained
def ndim(a: Operand) -> int:
    """Returns the number of axes."""
    return array(a).ndim


@explained
def size(a: Operand, axis: int | None = None) -> int:
    """Returns the number of elements, or the extent of an axis."""
    given = array(a)
    return given.size if axis is None else given.shape[axis_of(axis, given.ndim)]


@explained
def roll(a: Operand, shift: Shape, axis: Axes = None) -> Array:
    """Returns the elements moved along some axes, and round from the end to the start."""
    return xp.roll(a, shift, axis=axis)


@explained
def repeat(a: Operand, repeats: Operand, axis: int | None = None) -> Array:
    """Returns each part along an axis repeated. With no axis, the array is made flat first."""
    return xp.repeat(a, repeats, axis=axis)


@explained
def tile(A: Operand, reps: Shape) -> Array:
    """Returns an array, repeated so many times along each of its last axes."""
    return xp.tile(A, reps)


@explained
def take(a: Operand, indices: Operand, axis: int | None = None) -> Array:
    """Returns the parts at some positions along an axis, or in the flat array."""
    given, at = flattened(a, axis)
    return xp.take(given, indices, axis=at)


@explained
def take_along_axis(arr: Operand, indices: Operand, axis: int | None = -1) -> Array:
    """Returns for each index the element at that position along an axis."""
    given, at = flattened(arr, axis)
    return xp.take_along_axis(given, indices, axis=at)


@explained
def concatenate(arrays: Sequence[Operand], /, axis: int | None = 0) -> Array:
    """Returns arrays joined along an axis. None makes them flat first."""
    return xp.concat(arrays, axis=axis)


@explained
def stack(arrays: Sequence[Operand], axis: int = 0) -> Array:
    """Returns arrays of one shape, joined along a new axis."""
    return xp.stack(arrays, axis=axis)


@explained
def vstack(tup: Sequence[Operand]) -> Array:
    """Returns arrays joined along the first axis. A vector counts as a row."""
    return xp.concat([*map(atleast_2d, arrays(tup))])


@explained
def hstack(tup: Sequence[Operand]) -> Array:
    """Returns arrays joined along the second axis, or vectors end to end."""
    parts = [*map(atleast_1d, arrays(tup))]
    return xp.concat(parts, axis=int(any(each.ndim > 1 for each in parts)))


@explained
def column_stack(tup: Sequence[Operand]) -> Array:
    """Returns arrays joined along the second axis. A vector counts as a column."""
    return xp.concat([x if x.ndim > 1 else x.reshape(-1, 1) for x in arrays(tup)], axis=1)


@explained
def append(arr: Operand, values: Operand, axis: int | None = None) -> Array:
    """Returns an array with values after it. With no axis, both are made flat first."""
    return concatenate((arr, values), axis)


@explained
def pad(
    array: Operand, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0
) -> Array:
    """Returns an array with more elements before and after each axis.

    The modes are "constant", "edge", "reflect", "symmetric" and "wrap".
    """
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise LacksOption(
            f"pad has no mode {mode!r:.80}",
            'use "constant", "edge", "reflect", "symmetric" or "wrap"',
        )
    padded = copy(array)
    widths, fills = (_for_each_end(each, padded.ndim) for each in (pad_width, constant_values))
    for at, (ends, values) in enumerate(zip(widths, fills, strict=True)):
        if min(ends := integers(ends, "a width")) < 0:
            raise BadValue(f"an axis cannot be padded by {min(ends)}", "pass widths from 0 up")
        if mode == "constant":
            before, after = (
                xp.full(
                    (*padded.shape[:at], width, *padded.shape[at + 1 :]),
                    value,
                    dtype=padded.dtype,
                    device=padded.device,
                )
                for width, value in zip(ends, values, strict=True)
            )
            padded = xp.concat((before, padded, after), axis=at)
        elif any(ends):
            if not padded.shape[at]:
                raise BadValue("an empty axis has nothing to repeat", 'use the mode "constant"')
            sources = np.pad(np.arange(padded.shape[at]), ends, mode)  # type: ignore[call-overload]
            padded = xp.take(padded, sources, axis=at)
    return padded


def _for_each_end(given: Any, axes: int) -> Any:
    try:
        return np.broadcast_to(given, (axes, 2)).tolist()
    except ValueError:
        problem = f"{given!r:.80} does not fit the two ends of {axes} axes"
        raise BadValue(problem, "pass one number, one pair, or a pair for each axis") from None


@explained
def unravel_index(indices: Operand, shape: Shape) -> tuple[Array, ...]:
    """Returns for positions in a flat array those along each axis of a shape."""
    rest, found = array(indices), list[Array]()
    if rest.dtype.kind not in "iu":
        raise BadValue(f"positions cannot be {rest.dtype}", "pass integers")
    rest = rest.astype(xp.int64, copy=False)
    for extent in reversed(integers(shape, "an extent")):
        rest, position = divmod(rest, extent)
        found.insert(0, position)
    if xp.any(rest):
        raise BadValue(f"a position is outside the shape {shape}", "pass positions within it")
    return tuple(found)


@explained
def delete(arr: Operand, obj: Any, axis: int | None = None) -> Array:
    """Returns an array without the parts at some positions along an axis, or in the flat array."""
    given, at = flattened(arr, axis)
    is_truth = isinstance(obj, bool) or getattr(obj, "dtype", None) == np.bool
    if is_truth and not np.ndim(obj):
        raise BadValue(f"{obj} is no position", "pass integers, a slice or a mask")
    is_kept = xp.ones(given.shape[at], dtype=bool, device=given.device)
    is_kept[obj if isinstance(obj, slice) else (obj,)] = False
    return given[along(at, is_kept)]


@explained
def apply_along_axis(func1d: Callable[..., Any], axis: int, arr: Operand, *args: Any) -> Array:
    """Returns the results of a function on each line along an axis. It is a loop in Python."""
    given, at = flattened(arr, axis)
    lines = xp.moveaxis(given, at, -1)
    results = xp.stack([func1d(lines[each], *args) for each in np.ndindex(lines.shape[:-1])])
    inner = results.ndim - 1
    whole = results.reshape((*lines.shape[:-1], *results.shape[1:]))
    return xp.moveaxis(whole, range(-inner, 0), range(at, at + inner))


@explained
def isscalar(element: object) -> bool:
    """Returns whether this is a number or a string, or a result with no axes."""
    if isinstance(element, Array):
        element._defer_to_host()
        return element._is_scalar
    return np.isscalar(element)
