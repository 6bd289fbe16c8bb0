"""Reads the arguments that the namespace's functions share: arrays, devices, axes and shapes."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, cast

import numpy as np

from vyre.array import writing
from vyre.array.array import Array, asarray
from vyre.array.complex_numbers import call_complex_op
from vyre.array.standard_ops import call_tensor_op, standard_op
from vyre.calls.calling import queue
from vyre.calls.host_values import Operand, host_value
from vyre.errors import BadValue
from vyre.ir import Type

Axes: TypeAlias = int | Sequence[int] | None
Shape: TypeAlias = int | Sequence[int]

tensor: Callable[..., Array] = call_tensor_op
copied: Callable[[Array], Array] = writing.copied


class BadAxis(BadValue, IndexError):
    """NumPy's error for an axis is both of these, and programs catch either."""


def collection(name: str, *args: object, result: int = -1) -> Array:
    """Returns one result of an op of `ops.collection`, by default the last."""
    return cast("Array", queue(standard_op(f"collection.{name}"), args, {})[result])


def by_parts(function: Callable[[Array], Array], x: Array) -> Array:
    """Applies a function of real numbers to x, or to each part of it if it is complex."""
    if not x._declared.type.complex:
        return function(x)
    joined: Array = call_complex_op("join", function(x.real), function(x.imag))
    return joined


def default_type(value: object) -> Type | None:
    """Returns float64 for a list of no numbers, as in NumPy, where `asarray` would give int64."""
    if isinstance(value, Array):
        is_empty = value._weak and 0 in value._declared.shape
    else:
        is_empty = isinstance(value, list | tuple) and all(map(default_type, value))
    return Type.F64 if is_empty else None


def array(value: Operand) -> Array:
    """Returns an Array as it is, and anything else as `asarray` does."""
    return value if type(value) is Array else asarray(value, default_type(value))


def arrays(values: Iterable[Operand]) -> list[Array]:
    """Returns Arrays, of which the new ones are on the device of the first that was given."""
    given = [*values]
    device = next((each.device for each in given if type(each) is Array), None)
    return [x if type(x) is Array else asarray(x, default_type(x), device=device) for x in given]


def operands(*values: Operand) -> Sequence[Any]:
    """Returns the operands of an op, so that it gives an Array. Python's numbers stay weak."""
    if any(type(each) is Array for each in values):
        return [np.asarray(x) if type(x) in (list, tuple) else x for x in values]
    kept = [each if type(each) in (bool, int, float, complex) else array(each) for each in values]
    return kept if any(type(each) is Array for each in kept) else [array(values[0]), *values[1:]]


def shape_of(value: Any, what: str) -> tuple[int, ...]:
    """Returns the shape of an argument without uploading it. Raises unless it holds numbers."""
    return tuple(value.shape) if hasattr(value, "shape") else host_value(value, what).array.shape


def axis_of(axis: int, ndim: int) -> int:
    """Returns an axis counted from 0. Raises BadAxis if there is no such axis."""
    if not -ndim <= (number := _integer(axis, "an axis")) < ndim:
        raise BadAxis(f"an array of {ndim} axes has no axis {axis}", "name one that it has")
    return number % ndim


def axes_of(axes: Axes, ndim: int) -> tuple[int, ...]:
    """Returns different axes counted from 0. None stands for all of them."""
    if axes is None:
        return tuple(range(ndim))
    found = tuple(axis_of(each, ndim) for each in integers(axes, "an axis"))
    if len({*found}) < len(found):
        raise BadAxis(f"{axes} names an axis twice", "name each once")
    return found


def integers(given: Any, what: str) -> tuple[int, ...]:
    """Returns one integer, or several, as a tuple."""
    is_several = isinstance(given, Iterable) and getattr(given, "ndim", None) != 0
    return tuple(_integer(each, what) for each in (given if is_several else [given]))


def _integer(given: Any, what: str) -> int:
    try:
        return operator.index(given)
    except TypeError:
        raise BadValue(f"{what} cannot be {given!r:.80}", "pass an integer") from None


def the_axis(x: Array, axis: int | None) -> int:
    """Returns the axis of a function that needs none for a vector."""
    if axis is None and x.ndim != 1:
        raise BadValue(f"the array has {x.ndim} axes, and none is named", "pass axis=")
    return axis_of(axis or 0, x.ndim)


def along(axis: int, item: object) -> tuple[object, ...]:
    """Returns the index that applies an item to one axis."""
    return (*[slice(None)] * axis, item, ...)
