"""Sums, extremes and running totals. A sum of floats is exact, and rounded once."""

import math
from collections.abc import Callable
from numbers import Integral
from typing import Any

import vyre as xp
from vyre import Array
from vyre.array.namespace.arguments import Axes, array, arrays, axes_of, axis_of
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand, TypeLike
from vyre.errors import BadValue

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "average",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "diff",
    "max",
    "mean",
    "min",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanstd",
    "nansum",
    "nanvar",
    "prod",
    "ptp",
    "std",
    "sum",
    "var",
]

_Type = TypeLike | None


@explained
def sum(a: Operand, axis: Axes = None, dtype: _Type = None, *, keepdims: bool = False) -> Array:
    """Returns the sum over some axes, by default all."""
    return xp.sum(a, axis=axis, dtype=dtype, keepdims=keepdims)


@explained
def prod(a: Operand, axis: Axes = None, dtype: _Type = None, *, keepdims: bool = False) -> Array:
    """Returns the product over some axes, by default all."""
    return xp.prod(a, axis=axis, dtype=dtype, keepdims=keepdims)


def _in_type(a: Operand, dtype: _Type) -> Array:
    return array(a) if dtype is None else array(a).astype(dtype, copy=False)


@explained
def mean(a: Operand, axis: Axes = None, dtype: _Type = None, *, keepdims: bool = False) -> Array:
    """Returns the mean over some axes, by default all."""
    return _in_type(xp.mean(_in_type(a, dtype), axis=axis, keepdims=keepdims), dtype)


def _spread(
    function: Callable[..., Array],
    a: Operand,
    axis: Axes,
    dtype: _Type,
    ddof: float,
    keepdims: bool,
) -> Array:
    """Where `ddof` leaves no count the standard gives NaN, and NumPy divides by zero."""
    given = _in_type(a, dtype)
    if ddof > 0 and ddof >= math.prod(given.shape[k] for k in axes_of(axis, given.ndim)):
        return _in_type(function(given, axis=axis, keepdims=keepdims) / 0, dtype)
    return _in_type(function(given, axis=axis, correction=ddof, keepdims=keepdims), dtype)


@explained
def var(
    a: Operand, axis: Axes = None, dtype: _Type = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    """Returns the variance over some axes, with `ddof` taken from the count of elements."""
    return _spread(xp.var, a, axis, dtype, ddof, keepdims)


@explained
def std(
    a: Operand, axis: Axes = None, dtype: _Type = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    """Returns the square root of `var`."""
    return _spread(xp.std, a, axis, dtype, ddof, keepdims)


@explained
def max(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Returns the greatest element over some axes, by default all. A NaN is passed on."""
    return xp.max(a, axis=axis, keepdims=keepdims)


@explained
def min(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Returns the least element over some axes, by default all. A NaN is passed on."""
    return xp.min(a, axis=axis, keepdims=keepdims)


amax, amin = max, min


@explained
def ptp(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Returns the greatest element less the least, over some axes."""
    return max(a, axis, keepdims=keepdims) - min(a, axis, keepdims=keepdims)


@explained
def argmax(a: Operand, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """Returns the first position of the greatest element, along an axis or in all."""
    return xp.argmax(a, axis=axis, keepdims=keepdims)


@explained
def argmin(a: Operand, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """Returns the first position of the least element, along an axis or in all."""
    return xp.argmin(a, axis=axis, keepdims=keepdims)


@explained
def all(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Returns whether no element over some axes, by default all, is zero."""
    return xp.all(a, axis=axis, keepdims=keepdims)


@explained
def any(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Returns whether an element over some axes, by default all, is not zero."""
    return xp.any(a, axis=axis, keepdims=keepdims)


@explained
def count_nonzero(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Returns how many elements over some axes, by default all, are not zero."""
    return xp.count_nonzero(a, axis=axis, keepdims=keepdims)


@explained
def cumsum(a: Operand, axis: int | None = None, dtype: _Type = None) -> Array:
    """Returns the running sums along an axis, or along the flat array."""
    return array(a).cumsum(axis, dtype)


@explained
def cumprod(a: Operand, axis: int | None = None, dtype: _Type = None) -> Array:
    """Returns the running products along an axis, or along the flat array."""
    return array(a).cumprod(axis, dtype)


@explained
def diff(
    a: Operand,
    n: int = 1,
    axis: int = -1,
    prepend: Operand | None = None,
    append: Operand | None = None,
) -> Array:
    """Returns the differences of neighbours along an axis, taken `n` times."""
    return xp.diff(a, n=n, axis=axis, prepend=prepend, append=append)


@explained
def average(
    a: Operand, axis: Any = None, weights: Operand | None = None, *, keepdims: bool = False
) -> Array:
    """Returns the weighted mean. The weights have the array's shape, or lie along the one axis."""
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    given, factors = arrays((a, weights))
    least = xp.float64 if given.dtype.kind in "biu" else given.dtype
    factors = factors.astype(xp.result_type(least, factors), copy=False)
    if factors.shape != given.shape:
        if not isinstance(axis, Integral) or factors.shape != (
            given.shape[axis_of(int(axis), given.ndim)],
        ):
            problem = f"weights of the shape {factors.shape} do not fit {given.shape}"
            raise BadValue(problem, "pass one for each element, or for each position along axis=")
        factors = xp.moveaxis(factors.reshape(-1, *[1] * (given.ndim - 1)), 0, int(axis))
    total = sum(factors, axis, keepdims=keepdims)
    if not xp.all(total):
        raise BadValue("the weights add up to zero", "pass weights that do not")
    return sum(given * factors, axis, keepdims=keepdims) / total


def _without_nans(a: Operand, value: float) -> Array:
    given = array(a)
    return xp.where(given != given, value, given) if given._declared.type.part.floating else given


@explained
def nansum(a: Operand, axis: Axes = None, dtype: _Type = None, *, keepdims: bool = False) -> Array:
    """Returns the sum of the elements that are not NaN."""
    return sum(_without_nans(a, 0), axis, dtype, keepdims=keepdims)


@explained
def nanmean(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Returns the mean of the elements that are not NaN. It is worked out in float64."""
    if not (given := array(a))._declared.type.part.floating:
        return mean(given, axis, keepdims=keepdims)
    total = nansum(given, axis, xp.result_type(given, xp.float64), keepdims=keepdims)
    return (total / sum(given == given, axis, keepdims=keepdims)).astype(given.dtype, copy=False)


@explained
def nanvar(a: Operand, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
    """Returns the variance of the elements that are not NaN. It is worked out in float64."""
    if not (given := array(a))._declared.type.part.floating:
        return var(given, axis, ddof=ddof, keepdims=keepdims)
    wide, is_number = given.astype(xp.result_type(given, xp.float64)), given == given
    apart = xp.where(is_number, xp.abs(wide - nanmean(wide, axis, keepdims=True)), 0)
    total, count = (sum(each, axis, keepdims=keepdims) for each in (apart * apart, is_number))
    return xp.where(count > ddof, total / (count - ddof), math.nan).astype(given.real.dtype)


@explained
def nanstd(a: Operand, axis: Axes = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
    """Returns the square root of `nanvar`."""
    return xp.sqrt(nanvar(a, axis, ddof=ddof, keepdims=keepdims))


def _unless_all_nan(result: Array, a: Operand, axis: Axes, keepdims: bool) -> Array:
    if not result._declared.type.floating:
        return result
    return xp.where(all(xp.isnan(a), axis, keepdims=keepdims), math.nan, result)


@explained
def nanmax(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Returns the greatest element that is not NaN, or NaN if there is none."""
    return _unless_all_nan(
        max(_without_nans(a, -math.inf), axis, keepdims=keepdims), a, axis, keepdims
    )


@explained
def nanmin(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Returns the least element that is not NaN, or NaN if there is none."""
    return _unless_all_nan(
        min(_without_nans(a, math.inf), axis, keepdims=keepdims), a, axis, keepdims
    )
