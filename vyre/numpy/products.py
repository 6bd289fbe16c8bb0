"""Products. Each sum of products is a `matmul`, and so adds its terms in that op's order."""

import math
import re
from collections.abc import Sequence
from string import ascii_letters
from typing import Any, NamedTuple

import vyre as xp
from vyre import Array
from vyre.array.namespace.arguments import array, arrays, copied, tensor
from vyre.array.numpy_dispatch import convolved_part
from vyre.calls.binding import explained
from vyre.calls.host_values import Operand
from vyre.errors import BadValue, LacksOption
from vyre.numpy.originals import viewed
from vyre.numpy.shapes import pad
from vyre.numpy.views import atleast_1d, diagonal, main_diagonal

__all__ = [
    "convolve",
    "correlate",
    "cross",
    "dot",
    "einsum",
    "inner",
    "outer",
    "tensordot",
    "trace",
    "vdot",
]

_SUBSCRIPTS = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")
_UNNAMED = "0123456789"
"""The labels for the axes that an ellipsis stands for."""


@explained
def tensordot(a: Operand, b: Operand, axes: Any = 2) -> Array:
    """Returns the sums of products over pairs of axes, or over the last of a and the first of b."""
    return xp.tensordot(a, b, axes=axes)


@explained
def dot(a: Operand, b: Operand) -> Array:
    """Returns the sums of products over the last axis of a, and the last but one of b."""
    x, y = arrays((a, b))
    if not (x.ndim and y.ndim):
        return x * y
    return x @ y if y.ndim <= 2 else xp.tensordot(x, y, axes=([-1], [-2]))


@explained
def inner(a: Operand, b: Operand, /) -> Array:
    """Returns the sums of products over the last axes of both."""
    x, y = arrays((a, b))
    return dot(x, y.mT if x.ndim and y.ndim > 1 else y)


@explained
def vdot(a: Operand, b: Operand, /) -> Array:
    """Returns the dot product of two flat arrays, with the first conjugated."""
    x, y = (each.reshape(-1) for each in arrays((a, b)))
    return (x.conj() if x._declared.type.complex else x) @ y


@explained
def outer(a: Operand, b: Operand) -> Array:
    """Returns the product of each element of a with each of b, as a matrix."""
    x, y = arrays((a, b))
    return x.reshape(-1, 1) * y.reshape(-1)


@explained
def trace(a: Operand, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Returns the sum of a diagonal of the matrices in two axes."""
    return xp.sum(diagonal(array(a), offset, axis1, axis2), axis=-1)


@explained
def cross(a: Operand, b: Operand, *, axis: int = -1) -> Array:
    """Returns the cross products of the vectors of three elements along an axis."""
    x, y = (xp.unstack(each, axis=axis) for each in arrays((a, b)))
    if (len(x), len(y)) != (3, 3):
        raise LacksOption(f"cross got vectors of {len(x)} and {len(y)} elements", "give each three")
    return xp.stack([x[k - 2] * y[k - 1] - x[k - 1] * y[k - 2] for k in range(3)], axis=axis)


@explained
def convolve(a: Operand, v: Operand, mode: str = "full") -> Array:
    """Returns the convolution of two vectors: "full", or its "same" or "valid" part."""
    short, long = sorted(map(atleast_1d, arrays((a, v))), key=len)
    if short.ndim != 1 or long.ndim != 1 or not short.size:
        problem = f"convolve takes flat arrays, and is given {short.shape} and {long.shape}"
        raise BadValue(
            problem, "pass two that are not empty, or use ops.tensor.convolve for stacks"
        )
    first, end = convolved_part(mode, len(short), len(long))
    dtype = xp.result_type(short, long)
    short, long = short.astype(dtype, copy=False), long.astype(dtype, copy=False)
    if dtype.kind in "iu":
        return tensor("convolve", short, long)[first:end]
    if not xp.all(xp.isfinite(short)):
        # The zeros that stand for missing terms would make NaNs of those.
        raise LacksOption("the shorter operand of convolve is not finite", "use nan_to_num() first")
    padded = pad(long, len(short) - 1)
    windows = tensor("as_strided", padded, (end - first, len(short)), (1, 1), first)
    return windows @ short[::-1]


@explained
def correlate(a: Operand, v: Operand, mode: str = "valid") -> Array:
    """Returns the sums of products of `a` with the conjugate of `v` at each shift."""
    x, y = map(atleast_1d, arrays((a, v)))
    if len(x) >= len(y):
        return convolve(x, y[::-1].conj(), mode)
    return correlate(y, x, mode)[::-1].conj()  # NumPy centres "same" as it does for these.


class _Term(NamedTuple):
    """An operand of einsum, with a different label for each axis."""

    labels: str
    values: Array

    def ordered(self, labels: Sequence[str]) -> Array:
        return xp.permute_dims(self.values, [self.labels.index(each) for each in labels])

    def summed(self, kept: str) -> "_Term":
        """Returns it, summed over the axes whose labels are not among these."""
        if not (axes := [k for k, each in enumerate(self.labels) if each not in kept]):
            return self
        total = xp.sum(self.values, axis=axes, dtype=self.values.dtype)
        return _Term("".join(each for each in self.labels if each in kept), total)


@explained
def einsum(subscripts: str, /, *operands: Operand, optimize: object = False) -> Array:
    """Returns a sum of products in Einstein's notation. With nothing to sum, it is a view.

    The operands are taken in pairs from left to right, whatever `optimize` says.
    """
    if not isinstance(subscripts, str):
        raise LacksOption("einsum takes no lists of axes", 'pass subscripts such as "ij,jk->ik"')
    given = [viewed(*operands)] if len(operands) == 1 else arrays(operands)
    inputs, output = _labels(subscripts, [each.ndim for each in given])
    dtype = xp.result_type(*given)
    terms = [_term(*each, dtype) for each in zip(inputs, given, strict=True)]
    result = terms[0]
    for k, term in enumerate(terms[1:], 2):
        result = _contracted(result, term, output + "".join(inputs[k:]))
    ordered = result.summed(output).ordered(output)
    return ordered if output and len(terms) == 1 else copied(ordered)


def _labels(subscripts: str, ranks: list[int]) -> tuple[list[str], str]:
    """Returns the labels of each operand's axes, and those of the result's."""
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    problem = f"the subscripts {subscripts!r:.80} do not fit operands of {ranks} axes"
    mistake = BadValue(problem, 'write a letter for each axis, as in "ij,jk->ik"')
    if len(parts := left.split(",")) != len(ranks) or not all(
        map(_SUBSCRIPTS.fullmatch, (*parts, right))
    ):
        raise mistake
    spare = [rank - len(each.replace("...", "")) for each, rank in zip(parts, ranks, strict=True)]
    unnamed = _UNNAMED[: max(*spare, 0)]
    inputs = [
        x.replace("...", unnamed[len(unnamed) - k :]) for x, k in zip(parts, spare, strict=True)
    ]
    once = "".join(sorted(each for each in ascii_letters if left.count(each) == 1))
    output = (right if arrow else "..." + once).replace("...", unnamed)
    is_whole = {*unnamed} <= {*output} <= {*"".join(inputs)} and len({*output}) == len(output)
    if [*map(len, inputs)] != ranks or min(spare) < 0 or not is_whole:
        raise mistake
    return inputs, output


def _term(labels: str, values: Array, dtype: Any) -> _Term:
    """Takes the diagonal of the axes that share a label."""
    for label in dict.fromkeys(labels):
        while (first := labels.index(label)) != (last := labels.rindex(label)):
            if values.shape[first] != values.shape[last]:
                problem = f"the axes labelled {label} in {values.shape} differ"
                raise BadValue(problem, "make their extents equal")
            values = main_diagonal(xp.moveaxis(values, (first, last), (-2, -1)))
            labels = labels[:first] + labels[first + 1 : last] + labels[last + 1 :] + label
    return _Term(labels, values.astype(dtype, copy=False))


def _contracted(a: _Term, b: _Term, kept: str) -> _Term:
    """Returns the product of two terms, summed over the labels that are not kept."""
    a, b = a.summed(kept + b.labels), b.summed(kept + a.labels)
    extents: dict[str, int] = {}
    for term in (a, b):
        for label, extent in zip(term.labels, term.values.shape, strict=True):
            (extents[label],) = xp.broadcast_shapes(extents.get(label, 1), extent)
    stacked = [each for each in a.labels if each in b.labels and each in kept]
    summed = [each for each in a.labels if each in b.labels and each not in kept]
    rows = [each for each in a.labels if each not in b.labels]
    columns = [each for each in b.labels if each not in a.labels]

    def matrices(term: _Term, *groups: list[str]) -> Array:
        order = [label for group in groups for label in group]
        whole = xp.broadcast_to(term.ordered(order), [extents[each] for each in order])
        return whole.reshape([math.prod(extents[each] for each in group) for group in groups])

    x, y = matrices(a, stacked, rows, summed), matrices(b, stacked, summed, columns)
    labels = "".join((*stacked, *rows, *columns))
    return _Term(labels, (x @ y if summed else x * y).reshape([extents[each] for each in labels]))
