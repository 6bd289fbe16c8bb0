"""Reductions over one axis, several or all, and running totals along one."""

import math
from collections.abc import Sequence

from vyre.array.array import Array
from vyre.array.namespace.arguments import (
    Axes,
    along,
    array,
    arrays,
    axes_of,
    axis_of,
    by_parts,
    collection,
    copied,
    tensor,
    the_axis,
)
from vyre.array.namespace.creation_functions import full
from vyre.array.namespace.data_type_functions import type_of
from vyre.array.namespace.elementwise_functions import isfinite
from vyre.array.namespace.manipulation_functions import broadcast_to, concat, moveaxis
from vyre.array.namespace.running_products import running_products, running_totals
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand, TypeLike
from vyre.calls.signatures import remembering
from vyre.errors import BadValue
from vyre.ir import Type
from vyre.ir.types import UNSIGNED


def _as_lines(x: Array, axes: Sequence[int], keepdims: bool) -> tuple[Array, int, tuple[int, ...]]:
    """Returns x with some axes made into one, that axis, and a reduction's shape."""
    axes = sorted(axes)
    at, count = axes[0] if axes else 0, math.prod(x.shape[k] for k in axes)
    kept = tuple(extent for k, extent in enumerate(x.shape) if k not in axes)
    lines = moveaxis(x, axes, range(at, at + len(axes))).reshape(*kept[:at], count, *kept[at:])
    ones = tuple(1 if k in axes else extent for k, extent in enumerate(x.shape))
    return lines, at, ones if keepdims else kept


def _reduced(name: str, x: Array, axis: Axes, keepdims: bool, *more: object) -> Array:
    """The ops reduce one axis or all."""
    axes = axes_of(axis, x.ndim)
    if len(axes) in (1, x.ndim):
        return tensor(name, x, None if len(axes) == x.ndim else axes[0], keepdims, *more)
    lines, at, shape = _as_lines(x, axes, keepdims)
    return tensor(name, lines, at, False, *more).reshape(shape)


def _truths(x: Array) -> Array:
    """The ops test any real type against zero themselves."""
    return x.astype(Type.BOOL) if x._declared.type.complex else x


def _outside_domains(x: Array, dtype: TypeLike | None) -> TypeLike | None:
    """Returns the dtype of a total, or None in a domain, whose totals are its own elements."""
    if not (domain := x._declared.domain):
        return dtype
    if dtype is not None and type_of(dtype) is not x._declared.type:
        problem = f"a total in {domain} is {x.dtype}, like its elements"
        raise BadValue(problem, "leave out dtype, or take the plain integers with astype() first")
    return None


def _widened(x: Array, dtype: TypeLike | None) -> Array:
    """Returns x in the type of its total."""
    own, dtype = x._declared.type, _outside_domains(x, dtype)
    usual = own if own.part.floating else Type.U64 if own in UNSIGNED else Type.I64
    return x if x._declared.domain else x.astype(usual if dtype is None else dtype, copy=False)


def _total(name: str, x: Array, axis: Axes, dtype: TypeLike | None, keepdims: bool) -> Array:
    dtype = _outside_domains(x, dtype)
    if dtype is not None and type_of(dtype) is Type.BOOL:
        return (any if name == "sum" else all)(x, axis=axis, keepdims=keepdims)
    x = x if dtype is None else x.astype(dtype, copy=False)
    if not x._declared.type.complex:
        return _reduced(name, x, axis, keepdims, dtype)
    if name == "sum":
        return by_parts(lambda part: _reduced(name, part, axis, keepdims), x)
    lines, at, shape = _as_lines(x, axes_of(axis, x.ndim), keepdims)
    last = cumulative_prod(lines, axis=at, include_initial=True)[along(at, -1)]
    return copied(last).reshape(shape)


@remembering
def sum(
    x: Operand, /, *, axis: Axes = None, dtype: TypeLike | None = None, keepdims: bool = False
) -> Array:
    """Returns the sum over some axes, by default all, of x converted to `dtype`.

    Integers get 64 bits by default. A sum of floats is exact and rounded once.
    """
    return _total("sum", array(x), axis, dtype, keepdims)


@remembering
def prod(
    x: Operand, /, *, axis: Axes = None, dtype: TypeLike | None = None, keepdims: bool = False
) -> Array:
    """Returns the product over some axes, by default all. `dtype` is as in `sum`."""
    return _total("prod", array(x), axis, dtype, keepdims)


def _as_given(extreme: Array, given: Array) -> Array:
    """The ops take booleans as integers."""
    return extreme.astype(Type.BOOL) if given.dtype == bool else extreme


@remembering
def max(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Returns the greatest element over some axes, by default all. A NaN is passed on."""
    given = array(x)
    return _as_given(_reduced("max", given, axis, keepdims), given)


@remembering
def min(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Returns the least element over some axes, by default all. A NaN is passed on."""
    given = array(x)
    return _as_given(_reduced("min", given, axis, keepdims), given)


@remembering
def mean(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Returns the mean over some axes, by default all. It is exact and rounded once."""
    return by_parts(lambda part: _reduced("mean", part, axis, keepdims), array(x))


@remembering
def var(
    x: Operand, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """Returns the variance over some axes, with `correction` taken from the count of elements."""
    if (given := array(x))._declared.type.complex:
        real, imag = (
            _reduced("var", y, axis, keepdims, correction) for y in (given.real, given.imag)
        )
        return real + imag
    return _reduced("var", given, axis, keepdims, correction)


@remembering
def std(
    x: Operand, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """Returns the square root of `var`."""
    if (given := array(x))._declared.type.complex:
        return tensor("sqrt", var(given, axis=axis, correction=correction, keepdims=keepdims))
    return _reduced("std", given, axis, keepdims, correction)


@remembering
def all(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Returns whether no element over some axes, by default all, is zero."""
    return _reduced("all", _truths(array(x)), axis, keepdims)


@remembering
def any(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Returns whether an element over some axes, by default all, is not zero."""
    return _reduced("any", _truths(array(x)), axis, keepdims)


@explained
def count_nonzero(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Returns how many elements over some axes, by default all, are not zero."""
    return sum(array(x).astype(Type.BOOL, copy=False), axis=axis, keepdims=keepdims)


def _with_initial(totals: Array, axis: int, identity: int) -> Array:
    shape = (*totals.shape[:axis], 1, *totals.shape[axis + 1 :])
    if domain := totals._declared.domain:
        identity = domain._constant("ONE" if identity else "ZERO")
    return concat(
        [full(shape, identity, dtype=totals.dtype, device=totals.device), totals], axis=axis
    )


def _running_sums(lines: Array) -> Array:
    """Scans the last axis as one flat array, in which each line is followed by its negation."""
    doubled = concat([lines, -lines], axis=-1)
    sums = collection("scan", doubled, False, lines.dtype).reshape(doubled.shape)
    return sums[..., : lines.shape[-1]]


def _running_float_sums(lines: Array) -> Array:
    """An infinity has no negation that cancels it, so those and the NaNs are counted apart."""
    is_finite = isfinite(lines)
    sums = _running_sums(tensor("where", is_finite, lines, 0))
    high, low = (
        _running_sums((~is_finite & ~x).astype(Type.I64)) > 0 for x in (lines < 0, lines > 0)
    )
    sums = tensor("where", high, math.inf, tensor("where", low, -math.inf, sums))
    return tensor("where", high & low, math.nan, sums)


@remembering
def cumulative_sum(
    x: Operand,
    /,
    *,
    axis: int | None = None,
    dtype: TypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """Returns the running sums along an axis, each as `sum` gives it, and perhaps a first zero."""
    at = the_axis(given := array(x), axis)
    sums = by_parts(lambda part: _sums_along(part, at), _widened(given, dtype))
    return _with_initial(sums, at, 0) if include_initial else sums


def _sums_along(x: Array, axis: int) -> Array:
    if x._declared.domain:
        return running_totals("add", x, axis)
    if x.ndim == 1:
        return collection("scan", x, False, x.dtype)
    scan = _running_float_sums if x._declared.type.floating else _running_sums
    return moveaxis(scan(moveaxis(x, axis, -1)), -1, axis).copy()


@explained
def cumulative_prod(
    x: Operand,
    /,
    *,
    axis: int | None = None,
    dtype: TypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """Returns the running products along an axis, and perhaps a first one.

    Floats are multiplied in float64 with their exponents apart, so only a result can overflow.
    """
    at = the_axis(given := array(x), axis)
    products = running_products(_widened(given, dtype), at)
    return _with_initial(products, at, 1) if include_initial else products


@explained
def diff(
    x: Operand,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Operand | None = None,
    append: Operand | None = None,
) -> Array:
    """Returns the differences of neighbours along an axis, taken `n` times.

    `prepend` and `append` are first joined to x. For booleans, it says which neighbours differ.
    """
    at = axis_of(axis, (given := array(x)).ndim)
    if n < 0:
        raise BadValue(f"a difference cannot be taken {n} times", "pass n from 0 up")
    parts = arrays(each for each in (prepend, given, append) if each is not None)
    edge = (*given.shape[:at], 1, *given.shape[at + 1 :])
    if len(parts) > 1 and n:
        given = concat([each if each.ndim else broadcast_to(each, edge) for each in parts], axis=at)
    for _ in range(n):
        later, earlier = given[along(at, slice(1, None))], given[along(at, slice(-1))]
        given = later != earlier if given.dtype == bool else later - earlier
    return given
