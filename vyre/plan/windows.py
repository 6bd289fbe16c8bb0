"""Plans a step a window at a time, as its spec's `[window]` allows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from vyre.errors import TooLarge
from vyre.ir import reports
from vyre.plan import fitting, views
from vyre.plan.builder import Builder
from vyre.plan.fitting import Fit, Launched, Request
from vyre.plan.graph import Meta
from vyre.plan.launches import ALIGNMENT, Buffer, Check, Value, whole
from vyre.plan.subcalls import Invoke, appended
from vyre.spec.definition import MORE, Definition

_LEAST_PROGRESS = 16
"""A window must consume more than one part in this of its elements."""


def narrowest(request: Request, builder: Builder) -> Fit:
    """Returns the fit of the shortest window, to learn which buffers every window must page."""
    totals = _totals(request)
    ends = {name: min(_shortest(request), total) for name, total in totals.items()}
    window = _window(request, dict.fromkeys(totals, 0), ends)
    if (first := fitting.fit(window, builder.limits)).obstacle:
        return first
    carried = {}
    for name, source in request.step.window.carry.items():
        meta = Meta(request.step.program.buffer[source].type, (first.lengths[source],))
        carried[name] = Value(meta, tuple(whole(Buffer(size)) for size in first.pages[source]))
    return fitting.fit(replace(window, arrays={**window.arrays, **carried}), builder.limits)


def in_windows(builder: Builder, request: Request, paged: set[str], invoke: Invoke) -> list[Value]:
    """Returns the results. An output that no window appends to or merges is the last window's."""
    step, runs = request.step, request.step.window.runs
    parts: dict[str, list[Value]] = {name: [] for name in (*step.results, *runs)}
    checks: dict[Check, None] = {}
    for launched in _launches(builder, request, paged):
        checks |= dict.fromkeys(launched.checks)
        for name, earlier in parts.items():
            if name not in step.split and name not in runs:
                earlier.clear()
            earlier.append(builder.measured(launched.value(name)))
    if merge := step.window.merge:
        merged = _merged(
            builder, step.op.resolve(merge), [parts.pop(name) for name in runs], invoke
        )
        parts |= {name: [value] for name, value in zip(runs, merged, strict=True)}
    for port in step.op.outputs:
        if port.masks and port.name in parts and 0 in builder.read(parts[port.name][-1].pieces):
            parts[port.masks] = [views.narrowed(parts[port.masks][0], (0,), (0,))]
    return [appended(parts[name], meta, checks) for name, meta in step.results.items()]


def _totals(request: Request) -> dict[str, int]:
    """Returns the length of each input that is cut, or with no array, that of the result."""
    step, arrays = request.step, request.arrays
    totals = {name: value.meta.size for name, value in arrays.items() if name in step.split}
    return totals or {"": math.prod(step.shape or ())}


def _shortest(request: Request) -> int:
    return 1 if request.step.op.elementwise else ALIGNMENT


def _window(request: Request, starts: Mapping[str, int], ends: Mapping[str, int]) -> Request:
    # A window asks for its own room, which is less than the whole call has asked for.
    rooms = map(reports.room_of, request.step.estimated)
    parameters = {**request.parameters, **{each: request.step.parameters[each] for each in rooms}}
    if name := request.step.count_parameter:
        parameters[name] = ends[""] - starts[""]
    if MORE in parameters:
        parameters[MORE] = ends != _totals(request)
    ranges = {name: (starts[name], ends[name]) for name in starts}
    origin = replace(request.origin, elements=starts)
    return replace(request, parameters=parameters, origin=origin, ranges=ranges)


def _launches(builder: Builder, request: Request, paged: set[str]) -> Iterator[Launched]:
    """Adds the launches, in order. A window is halved until all that its program needs fits."""
    step, totals, shortest = request.step, _totals(request), _shortest(request)
    arrays = {
        name: value if name in totals else builder.bound(value)
        for name, value in request.arrays.items()
    }
    pageable = paged | {name for name, value in arrays.items() if value.strides}
    widest = max(step.program.buffer[name].type.size for name in step.split)
    length = longest = builder.limits.binding_bytes // widest
    starts = dict.fromkeys(totals, 0)
    streams = not totals.keys().isdisjoint(step.program.counted)
    while True:
        # Ending where a piece ends saves a copy. But an op that hands unread elements on to the
        # next window must get full windows, or it might make no progress.
        edges = () if streams else (_to_edge(arrays[x], starts[x]) for x in totals.keys() - {""})
        taken = min([length, *filter(None, edges)])
        ends = {name: min(starts[name] + taken, total) for name, total in totals.items()}
        fitted = fitting.fit(_window(replace(request, arrays=arrays), starts, ends), builder.limits)
        launched = fitting.launch(builder, fitted, pageable if length > shortest else None)
        if isinstance(launched, Fit):
            if length == shortest:
                raise fitting.too_large(launched)
            length = max(length // 2 // shortest * shortest, shortest)
            continue
        yield launched
        if ends == totals:
            return
        left = launched.reported(builder) if streams else {}
        following = {name: max(end - left.get(name, 0), starts[name]) for name, end in ends.items()}
        if sum(following.values()) - sum(starts.values()) <= taken // _LEAST_PROGRESS:
            problem = f"{step.op.id} needs nearly all that a binding holds, or more, at once"
            raise builder.error(launched.checks) or TooLarge(problem, "use smaller parameters")
        starts = following
        for name, source in step.window.carry.items():
            arrays[name] = replace(builder.measured(launched.value(source)), checks=())
        if step.op.elementwise:
            # How far a window can go in a view depends on where it starts.
            length = min(2 * length, longest)


def _to_edge(value: Value, start: int) -> int:
    """Returns how many elements follow `start` in its piece, or 0 if that does not matter."""
    size = value.meta.type.size
    ends = () if value.strides else accumulate(piece.nbytes // size for piece in value.pieces)
    return next((end - start for end in ends if end > start), 0)


def _merged(
    builder: Builder, op: Definition, columns: list[list[Value]], invoke: Invoke
) -> Sequence[Value]:
    """Merges neighbouring runs, round after round. The op takes each buffer of both in turn."""
    runs: list[Sequence[Value]] = [*zip(*columns, strict=True)]
    columns.clear()  # So that a run is freed once it is merged.
    while len(runs) > 1:
        for k in range(len(runs) // 2):
            pair = [value for both in zip(*runs[k : k + 2], strict=True) for value in both]
            runs[k : k + 2] = [[*map(builder.measured, invoke(op, pair))]]
    return runs[0]
