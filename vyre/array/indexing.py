"""What `x[key]` asks for, in terms of the ops that do it."""

import operator
from typing import Any, NamedTuple

import numpy as np

from vyre.calls.host_values import host_value
from vyre.calls.resident import Resident
from vyre.errors import VyreError


class BadIndex(VyreError, IndexError):
    """Python's own protocols expect an IndexError."""


class Selection(NamedTuple):
    """A slice of each axis, the axes of the result, and perhaps an array that picks along one."""

    slices: list[slice]
    axes: list[int | None]
    """Where each comes from; a new one has None."""
    picks: tuple[int, Any] | None


def is_mask(key: object) -> bool:
    """Whether it is an array of Bool."""
    return _is_array(key) and _dtype(key) == np.bool


def _is_array(key: object) -> bool:
    return isinstance(key, list) or (isinstance(key, Resident | np.ndarray) and key.ndim > 0)


def _dtype(key: Any) -> np.dtype[Any]:
    return (key if isinstance(key, Resident) else host_value(key, "the index")).dtype


def select(key: object, shape: tuple[int, ...]) -> Selection:
    """NumPy's basic indexing, and one flat array of integers or of Bool."""
    items: list[Any] = list(key) if isinstance(key, tuple) else [key]
    used = sum(item is not None and item is not ... for item in items)
    dots = [k for k, item in enumerate(items) if item is ...] or [len(items)]
    if used > len(shape) or len(dots) > 1:
        problem = f"the index does not fit an array of {len(shape)} axes"
        raise BadIndex(problem, "give each axis one item at most, and write ... only once")
    items[dots[0] : dots[0] + 1] = [slice(None)] * (len(shape) - used)
    slices, axes, picks = list[slice](), list[int | None](), None
    for item in items:
        axis = None if item is None else len(slices)
        if item is None or isinstance(item, slice):
            slices += [] if item is None else [item]
            axes.append(axis)
        elif not _is_array(item):
            position = _position(item, len(slices), shape[len(slices)])
            slices.append(slice(position, position + 1 or None))
        else:
            picks = (len(slices), item)
            slices.append(slice(None))
            axes.append(axis)
    arrays = [each for each in items if each is not None and not isinstance(each, slice)]
    if picks and (len(arrays) > 1 or np.ndim(picks[1]) != 1):
        fix = "index in several steps, or use ops.tensor.gather"
        raise BadIndex("an array in an index must be flat, and stand among slices only", fix)
    return Selection(slices, axes, picks)


def _position(item: Any, axis: int, extent: int) -> int:
    whole = item.dtype.kind in "iu" if isinstance(item, Resident | np.ndarray) else True
    if isinstance(item, bool | np.bool) or not (whole and hasattr(item, "__index__")):
        fix = "use integers, slices, None, ..., or one array of integers or of Bool"
        raise BadIndex(f"{item!r:.80} is no index", fix)
    if not -extent <= (position := operator.index(item)) < extent:
        problem = f"the index {position} is outside axis {axis}, which has {extent} elements"
        raise BadIndex(problem, "stay within the shape")
    return position
