"""Products. Each is a `matmul`, and so adds its terms in that op's order."""

import math
from collections.abc import Sequence

from vyre.array.array import Array
from vyre.array.namespace.arguments import array, arrays, axes_of, axis_of
from vyre.array.namespace.manipulation_functions import moveaxis
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand
from vyre.calls.signatures import remembering
from vyre.errors import BadValue


@remembering
def matmul(x1: Operand, x2: Operand, /) -> Array:
    """Returns `x1 @ x2`: the product of vectors, matrices, or stacks of them that broadcast."""
    a, b = arrays((x1, x2))
    return a @ b


@explained
def matrix_transpose(x: Operand, /) -> Array:
    """Returns a view with the last two axes swapped."""
    return array(x).mT


@explained
def tensordot(
    x1: Operand, x2: Operand, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Array:
    """Returns the sums of products over pairs of axes, which must have equal extents.

    `axes` lists those of each operand, or counts the last of x1 and the first of x2.
    """
    a, b = arrays((x1, x2))
    left, right = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    left, right = axes_of(left, a.ndim), axes_of(right, b.ndim)
    if (inner := [a.shape[k] for k in left]) != [b.shape[k] for k in right]:
        problem = f"the axes {left} of {a.shape} do not match the axes {right} of {b.shape}"
        raise BadValue(problem, "pair axes of equal extents")
    a, b = moveaxis(a, left, range(-len(left), 0)), moveaxis(b, right, range(len(right)))
    rows, columns, depth = a.shape[: a.ndim - len(left)], b.shape[len(right) :], math.prod(inner)
    product = a.reshape(math.prod(rows), depth) @ b.reshape(depth, math.prod(columns))
    return product.reshape((*rows, *columns))


@explained
def vecdot(x1: Operand, x2: Operand, /, *, axis: int = -1) -> Array:
    """Returns the dot products along an axis of both, with x1 conjugated.

    The other axes broadcast.
    """
    a, b = (moveaxis(each, axis_of(axis, each.ndim), -1) for each in arrays((x1, x2)))
    if a.shape[-1] != b.shape[-1]:
        problem = f"vectors of {a.shape[-1]} and of {b.shape[-1]} elements have no dot product"
        raise BadValue(problem, "make their lengths equal")
    a = a.conj() if a._declared.type.complex else a
    return a @ b if a.ndim == b.ndim == 1 else (a[..., None, :] @ b[..., None])[..., 0, 0]
