"""Sorting and searching. Every sort is stable, whatever its `kind`."""

from collections.abc import Sequence
from typing import Any, Literal

import vyre as xp
from vyre import Array
from vyre.array.namespace.arguments import array, arrays, integers
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand
from vyre.errors import BadValue
from vyre.numpy.shapes import flattened
from vyre.numpy.views import atleast_1d

__all__ = [
    "argpartition",
    "argsort",
    "argwhere",
    "flatnonzero",
    "intersect1d",
    "isin",
    "lexsort",
    "partition",
    "searchsorted",
    "select",
    "setdiff1d",
    "sort",
    "union1d",
    "unique",
    "where",
]


@explained
def sort(
    a: Operand, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Array:
    """Returns an array sorted along an axis, or with None the flat array."""
    given, at = flattened(a, axis)
    return xp.sort(given, axis=at)


@explained
def argsort(
    a: Operand, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Array:
    """Returns the positions that would sort an array along an axis."""
    given, at = flattened(a, axis)
    return xp.argsort(given, axis=at)


def _to_partition(a: Operand, kth: Any, axis: int | None) -> tuple[Array, int]:
    given, at = flattened(a, axis)
    if not all(-given.shape[at] <= k < given.shape[at] for k in integers(kth, "a position")):
        raise BadValue(f"an axis of {given.shape[at]} has no position {kth}", "pass one within it")
    return given, at


@explained
def partition(a: Operand, kth: Any, axis: int | None = -1) -> Array:
    """Returns the sorted array, which is partitioned at every position."""
    return sort(*_to_partition(a, kth, axis))


@explained
def argpartition(a: Operand, kth: Any, axis: int | None = -1) -> Array:
    """Returns the positions that would sort the array, and so partition it."""
    return argsort(*_to_partition(a, kth, axis))


@explained
def searchsorted(
    a: Operand, v: Operand, side: Literal["left", "right"] = "left", sorter: Operand | None = None
) -> Array:
    """Returns the first place, or the last, at which each of v could go into the sorted `a`."""
    return xp.searchsorted(a, v, side=side, sorter=sorter)


def _no_scalar(result: Array) -> Array:
    """Returns a new result as an array, which NumPy gives here even with no axes."""
    return xp.asarray(result, copy=True) if result._is_scalar else result


@explained
def where(condition: Operand, x: Operand | None = None, y: Operand | None = None, /) -> Any:
    """Returns x where the condition is true, and elsewhere y. With neither, it is `nonzero`."""
    if x is None and y is None:
        return xp.nonzero(condition)
    if x is None or y is None:
        raise BadValue("where got one of its two choices", "pass both, or neither")
    return _no_scalar(xp.where(condition, x, y))


@explained
def flatnonzero(a: Operand) -> Array:
    """Returns the positions in the flat array of the elements that are not zero."""
    return xp.nonzero(array(a).reshape(-1))[0]


@explained
def argwhere(a: Operand) -> Array:
    """Returns a row with the position of each element that is not zero."""
    return xp.stack(xp.nonzero(atleast_1d(given := array(a))), axis=1)[:, : given.ndim]


@explained
def isin(
    element: Operand, test_elements: Operand, assume_unique: bool = False, invert: bool = False
) -> Array:
    """Returns whether each element equals one of `test_elements`, or with `invert`, none."""
    return _no_scalar(xp.isin(*arrays((element, test_elements)), invert=invert))


@explained
def unique(
    ar: Operand,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
) -> Any:
    """Returns the different values, ascending, with all NaNs as one.

    On request their first positions, the inverse indices and the counts follow.
    """
    given, wanted = array(ar), (return_index, return_inverse, return_counts)
    if not any(wanted):
        values = xp.unique_values(given)
        return values[: _through_first_nan(values)]
    values, firsts, inverse, counts = xp.unique_all(given)
    if (end := _through_first_nan(values)) < len(values):
        counts[end - 1] = len(values) - end + 1
        inverse = xp.minimum(inverse, end - 1)
    others = zip((firsts[:end], inverse, counts[:end]), wanted, strict=True)
    return values[:end], *(each for each, is_wanted in others if is_wanted)


def _through_first_nan(values: Array) -> int:
    return int((values == values).sum()) + 1 if values._declared.type.part.floating else len(values)


@explained
def select(
    condlist: Sequence[Operand], choicelist: Sequence[Operand], default: Operand = 0
) -> Array:
    """Returns for each element the choice of the first condition that holds, or else `default`."""
    if len(condlist) != len(choicelist) or not len(condlist):
        problem = f"select got {len(condlist)} conditions and {len(choicelist)} choices"
        raise BadValue(problem, "pass at least one condition, and a choice for each")
    given: list[Any] = [
        x if type(x) in (int, float, complex) else array(x) for x in (*choicelist, default)
    ]
    types = [x for x in given if isinstance(x, Array)] or arrays(given)
    conditions = arrays(condlist)
    result = xp.asarray(default, device=conditions[0].device).astype(xp.result_type(*types, *given))
    for condition, choice in zip(conditions[::-1], given[-2::-1], strict=True):
        result = xp.where(condition, choice, result)
    return _no_scalar(result)


@explained
def lexsort(keys: Sequence[Operand]) -> Array:
    """Returns the positions that sort by the last key, then by the one before it, and so on."""
    if not len(keys):
        raise BadValue("lexsort got no keys", "pass at least one")
    first, *others = xp.broadcast_arrays(*keys)
    order = xp.argsort(first)
    for key in others:
        order = xp.take_along_axis(order, xp.argsort(xp.take_along_axis(key, order)))
    return order


@explained
def union1d(ar1: Operand, ar2: Operand) -> Array:
    """Returns the different values that either array has, ascending."""
    values: Array = unique(xp.concat((ar1, ar2), axis=None))
    return values


@explained
def intersect1d(ar1: Operand, ar2: Operand) -> Array:
    """Returns the different values that both arrays have, ascending."""
    values = union1d(ar1, ar2)
    return values[xp.isin(values, ar1) & xp.isin(values, ar2)]


@explained
def setdiff1d(ar1: Operand, ar2: Operand) -> Array:
    """Returns the different values of the first array that the second lacks, ascending."""
    values: Array = unique(arrays((ar1, ar2))[0])
    return values[xp.isin(values, ar2, invert=True)]
