"""The steps of the float formulas that several references share, on whole arrays."""

import gmpy2
import numpy as np

from vyre.ir.types import Lanes
from vyre_conform.cases.shapes import by_line, with_extent
from vyre_conform.floats import canonical, exact_mean
from vyre_conform.mpfr import correctly_rounded


def widened(x: Lanes) -> Lanes:
    """Returns floats in the type that formulas compute in, which for F16 and BF16 is F32."""
    return x.astype(np.promote_types(x.dtype, np.float32))


def narrowed(values: Lanes, like: Lanes) -> Lanes:
    """Returns a formula's results in the type of its operand."""
    return canonical(np.asarray(values).astype(like.dtype))


def line_sums(x: Lanes, axis: int | None, keepdims: bool = True) -> Lanes:
    """Returns the exact sum of each line, rounded once."""
    return by_line(lambda line: exact_mean(line, 1), x, axis, keepdims)


def deviations(x: Lanes, axis: int | None) -> Lanes:
    """Returns each element less the mean of its line."""
    means = by_line(lambda line: exact_mean(line, len(line)), widened(x), axis, True)
    return np.asarray(widened(x) - means)


def powers(x: Lanes, axis: int) -> tuple[Lanes, Lanes]:
    """Returns each element less the greatest of its line, and the exponential of that."""
    gaps = widened(x) - widened(x).max(axis, keepdims=True, initial=-np.inf)
    return gaps, correctly_rounded(gmpy2.exp, gaps)


def inverse_root(x: Lanes, eps: float, axis: int) -> Lanes:
    """Returns 1 / sqrt(mean square + eps) of each line, or a NaN if the squares overflow."""
    total, real = line_sums(x * x, axis), x.dtype.type
    return np.where(np.isinf(total), np.nan, 1 / np.sqrt(total / real(x.shape[axis]) + real(eps)))


def variance(x: Lanes, axis: int | None, keepdims: bool, correction: float) -> Lanes:
    """Returns the variance of each line, in the type that it is computed in."""
    gaps, freedom = deviations(x, axis), (x.size if axis is None else x.shape[axis]) - correction
    divisor = gaps.dtype.type(freedom if freedom > 0 else np.nan)
    return np.asarray(line_sums(gaps * gaps, axis, keepdims) / divisor)


def along(values: Lanes, x: Lanes, axis: int) -> Lanes:
    """Returns one number, or one for each position along an axis, shaped to broadcast with x."""
    return widened(values).reshape(with_extent((1,) * x.ndim, axis, values.size))
