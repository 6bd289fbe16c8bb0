"""The part of `numpy.linalg` that needs no factorisation."""

import math
from typing import TYPE_CHECKING

import vyre as xp
from vyre import Array
from vyre.array.namespace.arguments import Axes, array, axes_of
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand
from vyre.errors import LacksOption
from vyre.numpy.missing import missing

__all__ = ["norm"]


@explained
def norm(
    x: Operand, ord: float | str | None = None, axis: Axes = None, keepdims: bool = False
) -> Array:
    """Returns a norm of the vectors along one axis, or of the matrices in two.

    A matrix has the Frobenius norm, and those of the orders 1, -1, inf and -inf.
    """
    axes = axes_of(axis, (given := array(x)).ndim)
    sizes = xp.abs(given if given._declared.type.part.floating else given.astype(xp.float64))
    is_euclidean = (len(axes), ord) in ((1, None), (1, 2), (2, None), (2, "fro"))
    if is_euclidean or (ord is None and axis is None):
        return xp.sqrt(xp.sum(sizes * sizes, axis=axes, keepdims=keepdims))
    if len(axes) == 2 and ord in (1, -1, math.inf, -math.inf):
        sums = xp.sum(sizes, axis=axes[ord not in (1, -1)], keepdims=True)
        return (xp.max if ord in (1, math.inf) else xp.min)(sums, axis=axes, keepdims=keepdims)
    if len(axes) != 1 or ord is None or isinstance(ord, str):
        problem = f"vyre has no norm of the order {ord!r:.80} over {len(axes)} axes"
        raise LacksOption(problem, "name one axis, or use the order 1, inf or None for a matrix")
    if math.isinf(ord):
        return (xp.max if ord > 0 else xp.min)(sizes, axis=axes, keepdims=keepdims)
    if ord == 0:
        return xp.sum(sizes != 0, axis=axes, dtype=sizes.dtype, keepdims=keepdims)
    return xp.sum(sizes**ord, axis=axes, keepdims=keepdims) ** (1 / ord)


if not TYPE_CHECKING:

    def __getattr__(name):
        raise missing("linalg." + name)
