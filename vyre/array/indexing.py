"""`x[key]` and `x[key] = value`, as NumPy means them.

Slices and integers give a view, and arrays a copy. So does one integer for each axis.
"""

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from vyre.array import writing
from vyre.array.standard_ops import call_tensor_op, standard_op
from vyre.array.writing import require_known
from vyre.calls.aliases import Alias
from vyre.calls.calling import queue
from vyre.calls.host_values import host_value
from vyre.calls.resident import Resident, adopted
from vyre.errors import VyreError
from vyre.ir import Type
from vyre.runtime.storage import Storage
from vyre.spec.formula_functions import Shape, broadcast
from vyre.spec.layouts import UNKNOWN


class BadIndex(VyreError, IndexError):
    """Python's own protocols expect an IndexError."""


class _Picks(NamedTuple):
    """An array of positions or a mask, and the axes of the sliced array that it stands for."""

    index: Any
    axes: range


class _Selection(NamedTuple):
    """The view that the slices and integers of a key give, and the arrays that pick from it."""

    view: Any
    picks: list[_Picks]
    keeps_order: bool = True
    """Whether the axes of the picks take the place of those that they stand for, or go first."""
    is_copy: bool = False
    """Whether NumPy would copy even with no picks: for one element, or an index of no axes."""


class _Arranged(NamedTuple):
    """A view whose picked axes are side by side, and the positions among those axes' elements."""

    view: Any
    before: Shape
    extent: int
    after: Shape
    index: Any

    def joined(self) -> Any:
        """Returns the view with one axis in place of the picked ones."""
        is_joined = self.view.ndim == len(self.before) + 1 + len(self.after)
        return self.view if is_joined else _reshaped(self.view, self.shape(self.extent))

    def shape(self, *middle: int) -> Shape:
        """Returns the view's shape with these extents in place of the picked ones."""
        return (*self.before, *middle, *self.after)


def get_item(array: Any, key: Any) -> Any:
    """Returns `array[key]`. Raises BadIndex if the key does not fit."""
    view, picks, keeps_order, is_copy = _selected(array, key)
    if not picks:
        return writing.copied(view) if is_copy and array._has_views else view
    if len(picks) == 1 and len(picks[0].axes) == view.ndim and _can_filter(view, picks[0].index):
        return queue(standard_op("collection.filter"), [view, picks[0].index], {})[0]
    # The op counts a lone array's negative positions from the end by itself.
    is_lone = len(picks) == 1
    found = _arranged(view, picks, keeps_order=keeps_order, keeps_signs=is_lone)
    index, axis = found.index, len(found.before)
    flat = index if index.ndim == 1 else index.reshape(index.size)
    picked = call_tensor_op("index_select", found.joined(), flat, axis, is_lone)
    if index.ndim == 1:
        return picked
    picked = _reshaped(picked, found.shape(*index.shape))
    if index.ndim or is_copy or not array._has_views:
        return picked
    # Outside a trace these integers would have values, and the result would be a view.
    own = type(picked)(picked._declared, picked._source)
    own._become_view(Alias(array._base, None, False, picked._source, None))
    return own


def set_item(array: Any, key: Any, value: object) -> None:
    """Does `array[key] = value`. Of equal positions, the last wins."""
    if array._is_scalar:
        array._base._is_variable = True  # The Array API standard has no scalars, so it allows this.
    view, picks, keeps_order, _ = _selected(array, key)
    if not picks:
        writing.assign(view, value)
        return
    given = writing.converted(value, view._declared.type, view._declared.domain)
    if len(picks) == 1 and _is_mask(mask := picks[0].index) and not given.ndim:
        if 0 in _shape_of_index(mask):
            return
        flags = mask.reshape(*_shape_of_index(mask), *[1] * (view.ndim - picks[0].axes.stop))
        writing.write(view, call_tensor_op("where", flags, given, view), is_fresh=True)
        return
    found = _arranged(view, picks, keeps_order=keeps_order)
    picked = found.shape(*_shape_of_index(found.index))
    values = writing.stretched(writing.fitted(given, picked), picked)
    flat = found.shape(count := found.index.size)
    index = writing.stretched(found.index.reshape(count, *[1] * len(found.after)), flat)
    axis = len(found.before)
    made = call_tensor_op("scatter", found.joined(), index, values.reshape(flat), axis)
    writing.write(found.view, made.reshape(found.view.shape), is_fresh=True)


def _selected(array: Any, key: Any) -> _Selection:
    given = [_read(item) for item in (key if isinstance(key, tuple) else (key,))]
    shape, items = _shape(array), _without_ellipsis(given, array.ndim)
    slices, axes, picks = list[slice](), list[int | None](), list[_Picks]()
    for item in items:
        if item is None or (_is_mask(item) and not item.ndim):
            # A single flag is a mask of a new axis.
            if item is not None:
                picks.append(_Picks(item.reshape(1), range(len(axes), len(axes) + 1)))
            axes.append(None)
            continue
        if isinstance(item, slice) or _is_array(item):
            count = _axes_taken(item)
            picks += [_Picks(item, range(len(axes), len(axes) + count))] * _is_array(item)
            axes += range(len(slices), len(slices) + count)
            slices += [item if isinstance(item, slice) else slice(None)] * count
        else:
            position = _position(item, len(slices), shape[len(slices)])
            slices.append(slice(position, position + 1 or None))
    bounds = [(each.start, each.stop, each.step) for each in slices]
    if any(bound is not None for each in bounds for bound in each):
        array = call_tensor_op("slice", array, *zip(*bounds, strict=True))
    if axes != [*range(len(shape))]:
        extents = [1 if k is None else array._meta.shape[k] for k in axes]
        if 0 in extents:
            require_known(*extents)
        array = _reshaped(array, extents)
    is_copy = not any(map(_is_basic, given)) and len(given) == len(shape)
    is_copy |= any(map(_is_no_scalar, given))
    if not picks:
        return _Selection(array, picks, is_copy=is_copy)
    for index, own in ((x.index, tuple(_shape(array)[k] for k in x.axes)) for x in picks):
        mask = _shape_of_index(index)
        fits = all(a in (0, b) for a, b in zip(mask, own, strict=False))
        if _is_mask(index) and UNKNOWN not in (*own, *mask) and not fits:
            problem = f"a mask of the shape {mask} does not fit axes of {own}"
            raise BadIndex(problem, "make them equal")
    # An integer counts as an array here. Unless the arrays are adjacent, their axes go first.
    advanced = [k for k, item in enumerate(given) if not _is_basic(item)]
    return _Selection(array, picks, advanced[-1] - advanced[0] < len(advanced), is_copy)


def _read(item: Any) -> Any:
    item = adopted(item)
    if isinstance(item, list | tuple | range | bool | np.bool):
        return host_value(item, "the index").array
    return item


def _shape(array: Resident) -> Shape:
    """Inside vyre.compile, an extent that the data decide is UNKNOWN."""
    return array.shape if isinstance(array._source, Storage) else array._declared.shape


def _shape_of_index(index: Any) -> Shape:
    return _shape(index) if isinstance(index, Resident) else index.shape


def _is_array(item: object) -> bool:
    """A single integer counts only while it is traced, and so has no value to slice with."""
    if not isinstance(item, Resident | np.ndarray):
        return False
    is_traced = isinstance(item, Resident) and not isinstance(item._source, Storage)
    return item.ndim > 0 or is_traced or item.dtype == np.bool


def _is_no_scalar(item: object) -> bool:
    return isinstance(item, np.ndarray) or (isinstance(item, Resident) and not item._is_scalar)


def _is_mask(item: Any) -> bool:
    return _is_array(item) and item.dtype == np.bool


def _is_basic(item: object) -> bool:
    return item is None or item is ... or isinstance(item, slice)


def _axes_taken(item: Any) -> int:
    return 0 if item is None or item is ... else item.ndim if _is_mask(item) else 1


def _without_ellipsis(items: list[Any], ndim: int) -> list[Any]:
    dots = [k for k, item in enumerate(items) if item is ...] or [len(items)]
    if (left := ndim - sum(map(_axes_taken, items))) < 0 or len(dots) > 1:
        problem = f"the index does not fit an array of {ndim} axes"
        raise BadIndex(problem, "give each axis one item at most, and write ... only once")
    return [*items[: dots[0]], *[slice(None)] * left, *items[dots[0] + 1 :]]


def _position(item: Any, axis: int, extent: int) -> int:
    whole = item.dtype.kind in "iu" if isinstance(item, Resident | np.ndarray) else True
    if not (whole and hasattr(item, "__index__")):
        raise _no_index(item)
    position = operator.index(item)
    if extent != UNKNOWN and not -extent <= position < extent:
        problem = f"the index {position} is outside axis {axis}, which has {extent} elements"
        raise BadIndex(problem, "stay within the shape")
    return position


def _no_index(item: object) -> BadIndex:
    fix = "use integers, slices, None, ..., or arrays of integers or of Bool"
    return BadIndex(f"{item!r:.80} cannot be an index", fix)


def _reshaped(array: Any, shape: list[int] | Shape) -> Any:
    return call_tensor_op("reshape", array, tuple(shape))


def _arranged(
    array: Any, picks: list[_Picks], *, keeps_order: bool, keeps_signs: bool = False
) -> _Arranged:
    shape, chosen = _shape(array), [axis for each in picks for axis in each.axes]
    extents = [tuple(shape[axis] for axis in each.axes) for each in picks]
    masks = (_shape_of_index(each.index) for each in picks if _is_mask(each.index))
    require_known(*(extent for each in (*extents, *masks) for extent in each))
    others = [axis for axis in range(len(shape)) if axis not in chosen]
    at = chosen[0] if keeps_order else 0
    if (order := [*others[:at], *chosen, *others[at:]]) != sorted(order):
        array = call_tensor_op("permute", array, tuple(order))
    before, after = (tuple(shape[k] for k in part) for part in (others[:at], others[at:]))
    sizes = [*map(math.prod, extents)]
    positions = [
        _positions(each.index, size, keeps_signs) for each, size in zip(picks, sizes, strict=True)
    ]
    index = positions[0] if len(picks) == 1 else _combined(positions, sizes)
    return _Arranged(array, before, math.prod(sizes), after, index)


def _can_filter(array: Resident, index: Any) -> bool:
    """Returns whether `collection.filter` gives the elements, with no positions in between."""
    meta = array._declared
    return (
        _is_mask(index)
        and 0 not in _shape_of_index(index)
        and not meta.domain
        and meta.type in [Type(x).of_array for x in standard_op("collection.filter").types["T"]]
    )


def _positions(index: Any, extent: int, keeps_signs: bool) -> Any:
    """Returns the positions that an index picks. A negative one counts from the end."""
    if _is_mask(index):
        if not isinstance(index, Resident):
            return np.flatnonzero(index)
        found = call_tensor_op("nonzero", call_tensor_op("flatten", index))
        return call_tensor_op("flatten", found)
    if index.dtype.kind not in "iuO":
        raise _no_index(index)
    if not isinstance(index, Resident):
        index = host_value(index, "the index").converted(Type.I64, "the index")
        if (outside := index[(index < -extent) | (index >= extent)]).size:
            problem = f"the index {outside[0]} is outside an axis of {extent} elements"
            raise BadIndex(problem, "stay within the shape")
        return index + (index < 0) * extent
    if keeps_signs or index.dtype.kind != "i" or index._declared.domain:
        return index
    signed: Any = index
    if extent > np.iinfo(index.dtype).max:
        signed = signed.astype(np.int64)
    # One that is too far back stays as it is, so that the error names it.
    return signed + ((signed < 0) & (signed >= -extent)).astype(signed.dtype) * extent


def _combined(positions: list[Any], extents: list[int] | Shape) -> Any:
    """Returns the positions among all the elements of several axes. Each is checked on its own."""
    shapes = [_shape_of_index(each) for each in positions]
    if UNKNOWN not in (extent for each in shapes for extent in each) and broadcast(*shapes) is None:
        problem = "the arrays of an index have the shapes " + " and ".join(map(str, shapes))
        raise BadIndex(problem, "make them broadcast together")
    total: Any = 0
    for k, (index, extent) in enumerate(zip(positions, extents, strict=True)):
        offsets = np.arange(extent, dtype=np.int64) * math.prod(extents[k + 1 :])
        if isinstance(index, Resident):
            flat = call_tensor_op("index_select", offsets, call_tensor_op("flatten", index))
            total = _reshaped(flat, _shape(index)) + total
        else:
            total = total + offsets[index]
    return total
