"""Rearranging, joining, splitting and padding. A function gives a view where NumPy's does."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

import vyre as xp
from vyre import Array
from vyre.array.array import is_scalar
from vyre.array.namespace.arguments import Axes, Shape, along, array, arrays, axis_of, integers
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand
from vyre.errors import BadValue, LacksOption
from vyre.numpy.creation import is_empty

__all__ = [
    "append",
    "apply_along_axis",
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "broadcast_to",
    "column_stack",
    "concatenate",
    "delete",
    "expand_dims",
    "flip",
    "fliplr",
    "flipud",
    "hstack",
    "isscalar",
    "moveaxis",
    "ndim",
    "pad",
    "ravel",
    "repeat",
    "reshape",
    "roll",
    "shape",
    "size",
    "split",
    "squeeze",
    "stack",
    "swapaxes",
    "take",
    "take_along_axis",
    "tile",
    "transpose",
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
def reshape(a: Operand, shape: Shape) -> Array:
    """Returns the same elements in another shape, of which one extent may be -1."""
    return xp.reshape(a, shape)


@explained
def ravel(a: Operand) -> Array:
    """Returns the elements along one axis."""
    return array(a).ravel()


@explained
def transpose(a: Operand, axes: Sequence[int] | None = None) -> Array:
    """Returns a view with the axes in this order, or by default reversed."""
    return array(a).T if axes is None else xp.permute_dims(a, axes)


@explained
def swapaxes(a: Operand, axis1: int, axis2: int) -> Array:
    """Returns a view with two axes swapped."""
    order = [*range((given := array(a)).ndim)]
    first, second = axis_of(axis1, given.ndim), axis_of(axis2, given.ndim)
    order[first], order[second] = second, first
    return xp.permute_dims(given, order)


@explained
def moveaxis(a: Operand, source: Shape, destination: Shape) -> Array:
    """Returns a view with some axes in new places, and the others in their old order."""
    return xp.moveaxis(a, source, destination)


@explained
def squeeze(a: Operand, axis: Axes = None) -> Array:
    """Returns a view without some axes of one element, by default all."""
    return xp.squeeze(a, axis)


@explained
def expand_dims(a: Operand, axis: Shape) -> Array:
    """Returns a view with new axes of one element, at these places in the result."""
    return xp.expand_dims(a, axis)


@explained
def broadcast_to(array: Operand, shape: Shape) -> Array:
    """Returns a read-only view, repeated to fill a shape."""
    return xp.broadcast_to(array, shape)


@explained
def atleast_1d(a: Operand, /) -> Array:
    """Returns an array, with a new axis if it has none."""
    return given if (given := array(a)).ndim else given[None]


@explained
def atleast_2d(a: Operand, /) -> Array:
    """Returns an array, with new first axes if it has fewer than two."""
    return given if (given := atleast_1d(a)).ndim > 1 else given[None]


@explained
def flip(m: Operand, axis: Axes = None) -> Array:
    """Returns a view with some axes reversed, by default all."""
    return xp.flip(m, axis=axis)


@explained
def flipud(m: Operand) -> Array:
    """Returns a view with the first axis reversed."""
    return xp.flip(m, axis=0)


@explained
def fliplr(m: Operand) -> Array:
    """Returns a view with the second axis reversed."""
    return xp.flip(m, axis=1)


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


def _typed(parts: Sequence[Operand]) -> list[Operand]:
    return [np.asarray(each) if is_empty(each) else each for each in parts]


@explained
def concatenate(arrays: Sequence[Operand], /, axis: int | None = 0) -> Array:
    """Returns arrays joined along an axis. None makes them flat first."""
    return xp.concat(_typed(arrays), axis=axis)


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
    parts = [*map(atleast_1d, arrays(_typed(tup)))]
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
def array_split(ary: Operand, indices_or_sections: Shape, axis: int = 0) -> list[Array]:
    """Returns views of the parts between some positions, or of so many nearly equal parts."""
    given, at = flattened(ary, axis)
    cuts = integers(indices_or_sections, "a position")
    if not np.ndim(indices_or_sections):
        if (count := cuts[0]) < 1:
            raise BadValue(f"an array cannot have {count} parts", "ask for at least one")
        length, longer = divmod(given.shape[at], count)
        cuts = tuple(k * length + min(k, longer) for k in range(1, count))
    return [given[along(at, slice(*ends))] for ends in pairwise((0, *cuts, None))]


@explained
def split(ary: Operand, indices_or_sections: Shape, axis: int = 0) -> list[Array]:
    """Returns what `array_split` does. Raises ValueError if so many parts cannot be equal."""
    parts = array_split(ary, indices_or_sections, axis)
    if not np.ndim(indices_or_sections) and parts[0].shape != parts[-1].shape:
        raise BadValue(f"the axis has no {len(parts)} equal parts", "use array_split")
    return parts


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
    padded = xp.asarray(array, copy=True)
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
        return not element.ndim and is_scalar(element)
    return np.isscalar(element)
