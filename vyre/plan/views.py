"""The arithmetic of strided views. Nothing here launches anything."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from vyre.ir.passes.views import Access
from vyre.plan.graph import Call
from vyre.plan.launches import Box, Strides, Value
from vyre.plan.pieces import sliced
from vyre.spec import layouts
from vyre.spec.formula_functions import Shape, contiguous_strides, merged_axes

_LEAST_COPIED, _LEAST_SIDE = 8 << 20, 16


def reach(shape: Shape, strides: Strides) -> tuple[int, int]:
    """Returns how many elements lie before the first one in memory, and how many the view spans."""
    if 0 in shape:
        return 0, 0
    spans = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    return -sum(min(each, 0) for each in spans), sum(map(abs, spans)) + 1


def normalised(shape: Shape, strides: Sequence[int]) -> Strides | None:
    """Returns the strides with 0 for each axis of one element, or None if contiguous."""
    used = tuple(0 if extent == 1 else each for extent, each in zip(shape, strides, strict=True))
    return None if 0 in shape or used == contiguous_strides(shape) else used


def strides_of(value: Value) -> Strides:
    """Returns its strides, contiguous or not."""
    return value.strides or contiguous_strides(value.meta.shape)


def restrided(value: Value, shape: Shape, strides: Sequence[int], first: int = 0) -> Value:
    """Returns another view of the same memory. `first` counts from the value's first element."""
    size, own = value.meta.type.size, tuple(strides)
    before, span = reach(shape, own)
    start = reach(value.meta.shape, strides_of(value))[0] + first - before
    pieces = sliced(value.pieces, start * size, (start + span) * size)
    return Value(value.meta._replace(shape=shape), pieces, normalised(shape, own), value.checks)


def narrowed(value: Value, corner: Sequence[int], shape: Shape) -> Value:
    """Returns the part of that shape whose first element is at `corner`."""
    strides = strides_of(value)
    return restrided(value, shape, strides, sum(map(int.__mul__, corner, strides)))


def halves(value: Value, axis: int) -> Iterator[Value]:
    """Yields the two halves of a value along an axis."""
    shape = value.meta.shape
    for start, stop in ((0, shape[axis] // 2), (shape[axis] // 2, shape[axis])):
        yield narrowed(value, *box(shape, axis, start, stop)[:2])


def box(shape: Shape, axis: int, start: int, stop: int) -> Box:
    """Returns the part of a shape that lies within a range of one axis. It may be empty."""
    start, stop = (min(max(each, 0), shape[axis]) for each in (start, stop))
    corner = tuple(start * (k == axis) for k in range(len(shape)))
    return Box(corner, (*shape[:axis], stop - start, *shape[axis + 1 :]), shape)


def is_in_order(value: Value) -> bool:
    """Returns whether elements that are close in its order are close in memory, unlike in `x.T`."""
    steps = [abs(each) for each in strides_of(value) if each]
    return steps == sorted(steps, reverse=True)


def is_transposed(value: Value) -> bool:
    """Returns whether its last axis is further apart in memory than the one before."""
    strides = value.strides or ()
    return len(strides) > 1 and 0 < abs(strides[-2]) < abs(strides[-1])


def crosses_rows(value: Value) -> bool:
    """Returns whether it is so large a transpose that it is quicker to copy by squares first."""
    if value.meta.nbytes < _LEAST_COPIED or not is_transposed(value) or value.meta.type.size < 4:
        return False
    strides = strides_of(value)
    return strides[-2] == 1 and 0 not in strides and min(value.meta.shape[-2:]) >= _LEAST_SIDE


def transposed(value: Value) -> Value:
    """Returns the view with its last two axes swapped."""
    (*stack, rows, columns), (*steps, down, over) = value.meta.shape, strides_of(value)
    return restrided(value, (*stack, columns, rows), (*steps, over, down))


def stretched(value: Value, shape: Shape) -> Value:
    """Returns the value broadcast to a shape."""
    if value.meta.shape == shape:
        return value
    return restrided(value, shape, (0,) * (len(shape) - len(value.meta.shape)) + strides_of(value))


def flattened(value: Value) -> Value:
    """Returns a contiguous value with one axis."""
    return replace(value, meta=value.meta._replace(shape=(value.meta.size,)))


def reshaped(value: Value, shape: Shape) -> Value | None:
    """Returns the same elements in another shape, or None if no strides can give that."""
    if value.strides is None:
        return replace(value, meta=value.meta._replace(shape=shape))
    runs, strides = [*zip(*merged_axes(value.meta.shape, value.strides), strict=True)], []
    left = stride = 1
    for extent in reversed(shape):
        if left == 1 and extent > 1:
            left, stride = runs.pop(0)
        if left % extent:
            return None
        strides.append(stride)
        left, stride = left // extent, stride * extent
    return restrided(value, shape, strides[::-1])


def result_of(call: Call, value: Value) -> Value | None:
    """Returns the result of an op whose behaviour is "view", or None if it needs a copy first."""
    (meta,) = call.results
    if not call.op.elementwise:
        found = layouts.view(call.op, call.parameters, value.meta.shape, strides_of(value))
        view = found and restrided(value, meta.shape, found[1], found[0])
    elif meta.size == value.meta.size:
        view = reshaped(value, meta.shape)
    else:
        view = stretched(value, meta.shape)
    return view and replace(view, meta=meta)


class Axis(NamedTuple):
    """An axis that a walk goes along, and the position on it that the walk starts at."""

    extent: int
    stride: int
    start: int


class Walk(NamedTuple):
    """How to visit a range of a view's elements, in order."""

    lowest: int
    """The least index in memory that it can reach."""
    span: int
    first: int
    """Counted from `lowest`, the index of position 0 on the inner axes, where the walk starts."""
    inner: tuple[Axis, ...]
    """Innermost first."""
    stride: int
    """That of the outermost axis, whose extent does not matter."""

    def access(self, skipped: int, width: int) -> Access:
        """Returns the form of program for loads of `width` elements, after `skipped` elements."""
        step, *outer = (*(axis.stride for axis in self.inner), self.stride)
        edges = (self.inner[0].extent, self.inner[0].start) if self.inner else ()
        axes, within_a_row = len(self.inner) + 1, not any(each % width for each in edges)
        if width > 1 and within_a_row and step == 0:
            return Access(axes, "repeated")
        is_aligned = not any(each % width for each in (self.first + skipped, *outer))
        wide = width > 1 and within_a_row and step == 1 and is_aligned
        return Access(axes, "contiguous" if wide else "scattered")


def walk(value: Value, start: int, stop: int) -> Walk:
    """Returns the walk over the elements from `start` to before `stop`, of which there are some."""
    shape, strides = value.meta.shape, strides_of(value)
    axes = [*zip(*merged_axes(shape, strides), strict=True)] or [(1, 1)]
    last, inner = stop - 1, []
    while start // axes[0][0] != last // axes[0][0]:
        extent, stride = axes.pop(0)
        inner.append(Axis(extent, stride, start % extent))
        start, last = start // extent, last // extent
    # The range ends on this axis, so it stays at one position on those outside it.
    extents = (*(axis.extent for axis in inner), last - start + 1)
    before, span = reach(extents, (*(axis.stride for axis in inner), axes[0][1]))
    lowest = reach(shape, strides)[0] - before
    for extent, stride in axes:
        start, position = divmod(start, extent)
        lowest += position * stride
    return Walk(lowest, span, before, tuple(inner), axes[0][1])
