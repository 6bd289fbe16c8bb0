"""Halves a call along an axis on which its spec says that the halves are independent."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from vyre.plan import views
from vyre.plan.fitting import Request
from vyre.plan.launches import Box, Check, Failures, Value
from vyre.plan.subcalls import Invoke, concatenated
from vyre.spec import layouts


class Cut(NamedTuple):
    """An independent axis of a call."""

    axis: int
    """Its number in the result."""
    inputs: Mapping[str, tuple[int, int]]
    """For each input that has it: its number there, and where on it the input starts."""
    is_outermost: bool
    """Whether the halves of the result lie one after the other."""


def best_cut(request: Request) -> Cut | None:
    """Returns the independent axis that halves the most memory, and of those the outermost."""
    step, call = request.step, request.step.calls[-1]
    shape, cuts = call.results[0].shape, []
    shapes = (arg.meta.shape for arg in call.args)
    for *places, axis in layouts.independent_axes(call.op, call.parameters, shapes):
        # The operands of a chain all stand for the op's one input.
        places = places * len(request.arrays) if len(step.calls) > 1 else places
        inputs = {
            name: (place, 0) if isinstance(place, int) else place
            for name, place in zip(request.arrays, places, strict=True)
            if place is not None
        }
        if shape[axis] > 1:
            cuts.append(Cut(axis, inputs, math.prod(shape[:axis]) == 1))

    def merit(cut: Cut) -> tuple[int, int]:
        sizes = {name: value.meta.nbytes for name, value in request.arrays.items()}
        spared = max((size for name, size in sizes.items() if name not in cut.inputs), default=0)
        halved = max([call.results[0].nbytes, *(sizes[name] for name in cut.inputs)])
        return -spared if spared > halved else 0, -cut.axis

    return max(cuts, key=merit, default=None)


def in_halves(
    request: Request,
    cut: Cut,
    run: Callable[[Mapping[str, Value]], Sequence[Value]],
    invoke: Invoke,
) -> list[Value]:
    """Returns the result. `run` plans the same step for other inputs."""
    (meta,) = request.step.results.values()
    extent, halves = meta.shape[cut.axis], []
    for start, stop in ((0, extent // 2), (extent // 2, extent)):
        boxes = {
            name: views.box(request.arrays[name].meta.shape, axis, start - first, stop - first)
            for name, (axis, first) in cut.inputs.items()
        }
        parts = {x: views.narrowed(request.arrays[x], *box[:2]) for x, box in boxes.items()}
        (half,) = run({**request.arrays, **parts})
        given = {check for value in request.arrays.values() for check in value.checks}
        checks = (each if each in given else _within(each, boxes) for each in half.checks)
        halves.append(replace(half, checks=tuple(checks)))
    return [concatenated(halves, cut.axis, meta, request.step.op.resolve, invoke)]


def _within(check: Check, boxes: Mapping[str, Box]) -> Check:
    if not isinstance(check, Failures):
        return check
    return replace(check, origin=replace(check.origin, boxes=(*check.origin.boxes, boxes)))
