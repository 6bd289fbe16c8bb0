"""The functions that give views, each where NumPy's does."""

from collections.abc import Sequence
from itertools import pairwise

import vyre as xp
from vyre import Array
from vyre.array.namespace.arguments import (
    Axes,
    Shape,
    along,
    arrays,
    axis_of,
    integers,
    shape_of,
    tensor,
)
from vyre.calls.aliases import PARTS
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand
from vyre.errors import BadValue
from vyre.numpy.originals import tied, viewed
from vyre.spec.formula_functions import contiguous_strides

__all__ = [
    "array_split",
    "atleast_1d",
    "atleast_2d",
    "broadcast_arrays",
    "broadcast_to",
    "diagonal",
    "expand_dims",
    "flip",
    "fliplr",
    "flipud",
    "imag",
    "matrix_transpose",
    "moveaxis",
    "permute_dims",
    "ravel",
    "real",
    "reshape",
    "split",
    "squeeze",
    "swapaxes",
    "transpose",
    "unstack",
]


@explained
def reshape(a: Operand, shape: Shape) -> Array:
    """Returns the same elements in another shape, of which one extent may be -1."""
    return xp.reshape(viewed(a), shape)


@explained
def ravel(a: Operand) -> Array:
    """Returns the elements along one axis."""
    return viewed(a).ravel()


@explained
def transpose(a: Operand, axes: Sequence[int] | None = None) -> Array:
    """Returns a view with the axes in this order, or by default reversed."""
    return viewed(a).T if axes is None else xp.permute_dims(viewed(a), axes)


@explained
def swapaxes(a: Operand, axis1: int, axis2: int) -> Array:
    """Returns a view with two axes swapped."""
    order = [*range((given := viewed(a)).ndim)]
    first, second = axis_of(axis1, given.ndim), axis_of(axis2, given.ndim)
    order[first], order[second] = second, first
    return xp.permute_dims(given, order)


@explained
def moveaxis(a: Operand, source: Shape, destination: Shape) -> Array:
    """Returns a view with some axes in new places, and the others in their old order."""
    return xp.moveaxis(viewed(a), source, destination)


@explained
def squeeze(a: Operand, axis: Axes = None) -> Array:
    """Returns a view without some axes of one element, by default all."""
    return xp.squeeze(viewed(a), axis)


@explained
def expand_dims(a: Operand, axis: Shape) -> Array:
    """Returns a view with new axes of one element, at these places in the result."""
    return xp.expand_dims(viewed(a), axis)


@explained
def broadcast_to(array: Operand, shape: Shape) -> Array:
    """Returns a read-only view, repeated to fill a shape."""
    return xp.broadcast_to(viewed(array), shape)


@explained
def atleast_1d(a: Operand, /) -> Array:
    """Returns an array, with a new axis if it has none."""
    return given if (given := viewed(a)).ndim else given[None]


@explained
def atleast_2d(a: Operand, /) -> Array:
    """Returns an array, with new first axes if it has fewer than two."""
    return given if (given := atleast_1d(a)).ndim > 1 else given[None]


@explained
def flip(m: Operand, axis: Axes = None) -> Array:
    """Returns a view with some axes reversed, by default all."""
    flipped = xp.flip(viewed(m), axis=axis)
    return flipped if flipped.ndim else flipped[()]


@explained
def flipud(m: Operand) -> Array:
    """Returns a view with the first axis reversed."""
    return xp.flip(viewed(m), axis=0)


@explained
def fliplr(m: Operand) -> Array:
    """Returns a view with the second axis reversed."""
    return xp.flip(viewed(m), axis=1)


@explained
def array_split(ary: Operand, indices_or_sections: Shape, axis: int = 0) -> list[Array]:
    """Returns views of the parts between some positions, or of so many nearly equal parts."""
    at = axis_of(axis, (given := viewed(ary)).ndim)
    cuts = integers(indices_or_sections, "a position")
    if not shape_of(indices_or_sections, "a position"):
        if (count := cuts[0]) < 1:
            raise BadValue(f"an array cannot have {count} parts", "ask for at least one")
        length, longer = divmod(given.shape[at], count)
        cuts = tuple(k * length + min(k, longer) for k in range(1, count))
    return [given[along(at, slice(*ends))] for ends in pairwise((0, *cuts, None))]


@explained
def split(ary: Operand, indices_or_sections: Shape, axis: int = 0) -> list[Array]:
    """Returns what `array_split` does. Raises ValueError if so many parts cannot be equal."""
    parts = array_split(ary, indices_or_sections, axis)
    is_a_count = not shape_of(indices_or_sections, "a position")
    if is_a_count and parts[0].shape != parts[-1].shape:
        raise BadValue(f"the axis has no {len(parts)} equal parts", "use array_split")
    return parts


permute_dims = transpose


@explained
def matrix_transpose(x: Operand, /) -> Array:
    """Returns a view with the last two axes swapped."""
    return viewed(x).mT


@explained
def unstack(x: Operand, /, *, axis: int = 0) -> tuple[Array, ...]:
    """Returns a view at each position along an axis."""
    return (*xp.moveaxis(viewed(x), axis, 0),)


@explained
def broadcast_arrays(*args: Operand) -> tuple[Array, ...]:
    """Returns each array in their common shape. One that had another is a read-only view."""
    return xp.broadcast_arrays(*map(tied, arrays(args), args))


@explained
def real(val: Operand) -> Array:
    """Returns a view of the real parts."""
    return viewed(val).real


@explained
def imag(val: Operand) -> Array:
    """Returns a view of the imaginary parts. For real numbers it is read-only zeros."""
    return viewed(val).imag


@explained
def diagonal(a: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Returns a read-only view of a diagonal of the matrices in two axes, as the last axis."""
    matrices = xp.moveaxis(viewed(a), (axis1, axis2), (-2, -1))
    view = main_diagonal(matrices[..., max(-offset, 0) :, max(offset, 0) :])
    return xp.broadcast_to(view, view.shape)


def main_diagonal(matrices: Array) -> Array:
    """Returns a view of the diagonal of the last two axes, which is read-only only if they are."""
    shape, alias = (*matrices.shape[:-2], min(matrices.shape[-2:])), matrices._alias
    if not (alias and alias.place):
        whole, first, strides = matrices, 0, contiguous_strides(matrices.shape)
    else:
        whole, (first, strides) = alias.base, alias.place
    view = tensor("as_strided", whole, shape, (*strides[:-2], sum(strides[-2:])), first)
    if alias and alias.part and whole is not matrices:
        view = view.real if alias.part == PARTS[0] else view.imag
    return xp.broadcast_to(view, shape) if alias and alias.is_read_only else view
