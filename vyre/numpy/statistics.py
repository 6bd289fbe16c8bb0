"""Quantiles, covariances, histograms, and functions that are given by samples."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vyre as xp
from vyre import Array
from vyre.array.namespace.arguments import (
    Axes,
    array,
    arrays,
    axes_of,
    collection,
    copied,
    shape_of,
    tensor,
)
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand, host_value
from vyre.errors import BadValue, LacksOption
from vyre.numpy.views import atleast_2d

__all__ = [
    "bincount",
    "corrcoef",
    "cov",
    "digitize",
    "gradient",
    "histogram",
    "interp",
    "median",
    "nanmedian",
    "nanpercentile",
    "nanquantile",
    "percentile",
    "polyval",
    "quantile",
    "trapezoid",
]


def _sorted_lines(a: Operand, axis: Axes, keepdims: bool) -> tuple[Array, tuple[int, ...]]:
    """Returns the elements of some axes, sorted along the first, and a reduction's shape."""
    axes = axes_of(axis, (given := array(a)).ndim)
    kept = tuple(extent for k, extent in enumerate(given.shape) if k not in axes)
    if not (count := math.prod(given.shape[k] for k in axes)):
        raise BadValue("no elements have no median or quantile", "test .size first")
    lines = xp.moveaxis(given, axes, range(len(axes))).reshape(count, *kept)
    ones = tuple(1 if k in axes else extent for k, extent in enumerate(given.shape))
    return xp.sort(lines, axis=0), ones if keepdims else kept


def _with_nans(result: Array, lines: Array) -> Array:
    """A NaN sorts last, and makes its line's result NaN."""
    return xp.where(lines[-1] != lines[-1], math.nan, result)


def _numbers(q: Operand) -> NDArray[np.float64]:
    return host_value(q, "q").array.astype(np.float64)


@explained
def median(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Returns the middle element over some axes, or the mean of the middle two."""
    lines, shape = _sorted_lines(a, axis, keepdims)
    middle = lines[(len(lines) - 1) // 2 : len(lines) // 2 + 1]
    return _with_nans(xp.mean(middle, axis=0), lines).reshape(shape)


def _quantiles(a: Operand, q: Any, axis: Axes, keepdims: bool, *, skips_nans: bool) -> Array:
    if not np.all(((fractions := _numbers(q)) >= 0) & (fractions <= 1)):
        raise BadValue("a quantile is outside its range", "pass 0 to 1, or to 100 for a percentile")
    lines, shape = _sorted_lines(a, axis, keepdims)
    keeps_type = lines._declared.type.floating and type(q) in (int, float)
    last = xp.maximum(xp.sum(lines == lines, axis=0, keepdims=True) - 1, 0)
    below, rest = divmod(last * fractions.reshape(-1, *[1] * (lines.ndim - 1)), 1)
    ends = (first := below.astype(xp.int64), xp.minimum(first + 1, last))
    low, high = (xp.take_along_axis(lines, each, axis=0).astype(xp.float64) for each in ends)
    between = xp.where(rest < 0.5, low + (high - low) * rest, high - (high - low) * (1 - rest))
    found = xp.where(rest == 0, low, between)
    found = (found if skips_nans else _with_nans(found, lines)).reshape((*fractions.shape, *shape))
    return copied(found.astype(lines.dtype, copy=False) if keeps_type else found)


def _fractions(q: Any) -> Any:
    return q / 100 if type(q) in (int, float) else _numbers(q) / 100


@explained
def quantile(a: Operand, q: Any, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Returns the values at some fractions of the way through the sorted elements.

    Between two elements it interpolates linearly. The axes of `q` come first in the result.
    """
    return _quantiles(a, q, axis, keepdims, skips_nans=False)


@explained
def nanquantile(a: Operand, q: Any, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Returns `quantile` of the elements that are not NaN, or NaN if there is none."""
    return _quantiles(a, q, axis, keepdims, skips_nans=True)


@explained
def percentile(a: Operand, q: Any, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Returns `quantile` at `q / 100`."""
    return quantile(a, _fractions(q), axis, keepdims=keepdims)


@explained
def nanpercentile(a: Operand, q: Any, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Returns `nanquantile` at `q / 100`."""
    return nanquantile(a, _fractions(q), axis, keepdims=keepdims)


@explained
def cov(
    m: Operand,
    y: Operand | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
) -> Array:
    """Returns the covariance of each pair of rows of `m` and `y`, or of columns."""
    given = arrays((m,) if y is None else (m, y))
    if any(each.ndim > 2 for each in given):
        raise BadValue("cov got an array of more than two axes", "pass vectors or matrices")
    rows = xp.concat([atleast_2d(each if rowvar else each.T) for each in given])
    rows = rows.astype(xp.result_type(rows, xp.float64), copy=False)
    apart = rows - xp.mean(rows, axis=1, keepdims=True)
    count = rows.shape[1] - (not bias if ddof is None else ddof)
    return (apart @ apart.T.conj() / max(count, 0)).squeeze()


@explained
def corrcoef(x: Operand, y: Operand | None = None, rowvar: bool = True) -> Array:
    """Returns Pearson's correlation of each pair of rows of `x` and `y`, or of columns."""
    if not (products := cov(x, y, rowvar)).ndim:
        return products / products
    spreads = xp.sqrt(products.diagonal().real)
    return xp.clip(products / spreads[:, None] / spreads, -1, 1)


def _totals(bins: Array, weights: Array | None, count: int) -> Array:
    if weights is None:
        return collection("bincount", bins, count)
    if weights.shape != bins.shape:
        raise BadValue(
            f"there are {weights.size} weights for {bins.size} values", "pass one for each"
        )
    zeros = xp.zeros(count, dtype=weights.dtype, device=bins.device)
    return tensor("index_add", zeros, bins.astype(xp.int64, copy=False), weights, 0)


@explained
def bincount(x: Operand, /, weights: Operand | None = None, minlength: int = 0) -> Array:
    """Returns how often each integer from 0 occurs, or the sum of its weights in float64."""
    given, *factors = arrays((x,) if weights is None else (x, weights))
    if given.ndim != 1 or (given.size and given.dtype.kind not in "biu"):
        raise BadValue(
            f"bincount got {given.dtype} of the shape {given.shape}", "pass a vector of integers"
        )
    given = given if given.dtype.kind in "iu" else given.astype(xp.uint8)
    count = max(int(given.max()) + 1 if given.size else 0, minlength, 0)
    return _totals(given, factors[0].astype(xp.float64) if factors else None, count)


@explained
def histogram(
    a: Operand,
    bins: Any = 10,
    range: tuple[float, float] | None = None,
    density: bool | None = None,
    weights: Operand | None = None,
) -> tuple[Array, Array]:
    """Returns how many elements each bin holds, and the bins' edges.

    `bins` is a count of equal bins, or their edges. The last bin includes its upper edge.
    """
    if isinstance(bins, str):
        raise LacksOption(f"histogram has no rule {bins!r:.80}", "pass a count of bins, or edges")
    shaped = arrays((a,) if weights is None else (a, weights))
    if shaped[0].shape != shaped[-1].shape:
        problem = f"weights of the shape {shaped[-1].shape} do not fit {shaped[0].shape}"
        raise BadValue(problem, "pass one for each element")
    given, *factors = (each.reshape(-1) for each in shaped)
    given = given.astype(xp.uint8) if given.dtype == bool else given
    ends = xp.stack((given.min(), given.max())) if given.size and range is None else given[:0]
    try:
        span: Any = None if range is None else (*map(float, range),)
        found = np.histogram_bin_edges(ends.numpy(), np.asarray(bins)[()], span)
    except (TypeError, ValueError) as error:
        raise BadValue(
            f"there are no such bins: {error}",
            "pass a finite range, and a positive count or rising edges",
        ) from error
    edges = xp.asarray(found, device=given.device)
    # Those below the first edge go to a bin before the others, and those above to one after them.
    places = xp.searchsorted(edges, given, side="right")
    places = xp.where(given == edges[-1], len(edges) - 1, places)
    counts = _totals(places, factors[0] if factors else None, len(edges) + 1)[1:-1]
    return counts / xp.diff(edges).astype(xp.float64) / counts.sum() if density else counts, edges


@explained
def digitize(x: Operand, bins: Operand, right: bool = False) -> Array:
    """Returns the number of the bin of each element, given edges that rise or fall."""
    given, edges = arrays((x, bins))
    if xp.all(edges[1:] >= edges[:-1]):
        return xp.searchsorted(edges, given, side="left" if right else "right")
    if not xp.all(edges[1:] <= edges[:-1]):
        raise BadValue("the edges neither rise nor fall", "sort them")
    return len(edges) - digitize(given, edges[::-1], right)


@explained
def interp(
    x: Operand, xp: Operand, fp: Operand, left: float | None = None, right: float | None = None
) -> Array:
    """Returns the values at x of the straight lines through the points `xp` and `fp`.

    `xp` must rise. Outside it the result is `left` or `right`, by default the nearest of `fp`.
    """
    given, knots, values = arrays((x, xp, fp))
    return _interpolated(given, knots, values, left, right)


def _interpolated(x: Array, knots: Array, values: Array, left: Any, right: Any) -> Array:
    if knots.ndim != 1 or knots.shape != values.shape or not knots.size:
        problem = f"interp got points of the shapes {knots.shape} and {values.shape}"
        raise BadValue(problem, "pass two vectors of one length")
    x, knots, values = (y.astype(xp.result_type(y, xp.float64)) for y in (x, knots, values))
    before = xp.maximum(xp.searchsorted(knots, x, side="right") - 1, 0)
    after = xp.minimum(before + 1, len(knots) - 1)
    start, end, first, last = knots[before], knots[after], values[before], values[after]
    slope = (last - first) / (end - start)
    result = slope * (x - start) + first
    # From an infinite value, the line is drawn from its other end.
    result = xp.where(result == result, result, slope * (x - end) + last)
    result = xp.where((x == start) | ((first == last) & (x == x)), first, result)
    result = xp.where(x < knots[0], values[0] if left is None else left, result)
    return xp.where(x > knots[-1], values[-1] if right is None else right, result)


@explained
def nanmedian(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Returns the median of the elements that are not NaN, or NaN if there is none."""
    lines, shape = _sorted_lines(a, axis, keepdims)
    count = xp.sum(lines == lines, axis=0)
    middle = xp.take_along_axis(lines, xp.stack(((count - 1) // 2, count // 2)), axis=0)
    return xp.mean(middle, axis=0).reshape(shape)


@explained
def polyval(p: Operand, x: Operand) -> Array:
    """Returns a polynomial's values by Horner's rule. Its highest power comes first."""
    coefficients, given = arrays((p, x))
    total = xp.zeros_like(given)
    for each in coefficients:
        total = total * given + each
    return total


@explained
def trapezoid(y: Operand, x: Operand | None = None, dx: float = 1.0, axis: int = -1) -> Array:
    """Returns the integral along an axis by the trapezoid rule, over the places x or steps `dx`."""
    if shape_of(dx, "dx"):
        raise LacksOption("trapezoid takes one number as dx", "pass the places as x")
    values, *places = arrays((y,) if x is None else (y, x))
    lines = xp.moveaxis(values, axis, -1)
    steps = xp.diff(xp.moveaxis(places[0], axis if places[0].ndim > 1 else 0, -1)) if places else dx
    return xp.sum(steps * (lines[..., 1:] + lines[..., :-1]) / 2.0, axis=-1)


@explained
def gradient(f: Operand, *spacings: float, axis: Axes = None) -> Any:
    """Returns central differences, and one-sided ones at the ends, for an axis or for each.

    `spacings` has one distance between neighbours, or one for each axis.
    """
    given = array(f) * 1.0
    axes = axes_of(axis, given.ndim)
    steps = spacings * len(axes) if len(spacings) == 1 else spacings or (1.0,) * len(axes)
    if len(steps) != len(axes) or any(shape_of(each, "a spacing") for each in steps):
        raise LacksOption("gradient takes one number for each axis", "pass even spacings")
    results = []
    for at, step in zip(axes, steps, strict=True):
        if len(y := xp.moveaxis(given, at, 0)) < 2:
            raise BadValue(f"axis {at} is too short for a gradient", "give it two elements")
        differences = xp.concat((y[1:2] - y[:1], (y[2:] - y[:-2]) / 2, y[-1:] - y[-2:-1]))
        results.append(xp.moveaxis((differences / step).astype(y.dtype, copy=False), 0, at))
    return results[0] if len(results) == 1 else tuple(results)
