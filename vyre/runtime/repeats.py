"""Runs a launch plan again, with all that does not depend on the operands' memory done once."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from vyre.backends.device import DeviceBackend
from vyre.backends.protocol import DispatchConfig, ResidentBackend, View
from vyre.backends.recording import Script, Step
from vyre.plan.builder import Resolver
from vyre.plan.graph import Meta
from vyre.plan.launches import Buffer, Failures, Launch, LaunchPlan, Region, Upload, Value, whole
from vyre.runtime.checks import Check, pending
from vyre.runtime.storage import Storage, Strided
from vyre.runtime.transfers import upload

_MOST_UPLOADED = 1 << 20
"""A repeat uploads everything first, where the plan itself would hold one window at a time."""


class _Result(NamedTuple):
    meta: Meta
    slot: int
    part: tuple[int, int] | None
    """Its offset and its size, unless it fills the slot."""
    strided: Strided | None
    order: dict[Failures | int, int]
    """Numbers what it may fail by: launches, and operands by their positions."""


class Repeat:
    """A plan whose operands are one piece each. Its slots are the given and the kept memory."""

    def __init__(self, plan: LaunchPlan, operands: Sequence[object], resolve: Resolver) -> None:
        """The numbers among the operands are compiled in."""
        own = {each[0]: k for k, each in enumerate(plan.operands) if each}
        stored = [buffer for buffer in own if not buffer.on_host]
        uploads = [each for each in plan.commands if isinstance(each, Upload)]
        given = (*stored, *(each.target for each in uploads))
        needed = dict.fromkeys(buffer for value in plan.results for buffer in value.buffers)
        kept = tuple(buffer for buffer in needed if buffer not in given)
        steps = (_step(each, operands) for each in plan.commands if isinstance(each, Launch))
        self._script = Script(tuple(steps), given, kept)
        self._sources = [own[buffer] for buffer in stored]
        self._uploads = [(own[x.buffer], x.offset, x.offset + x.nbytes) for x, _ in uploads]
        self._slots = {buffer: k for k, buffer in enumerate((*given, *kept))}
        self._results = [self._result(value, resolve) for value in plan.results]
        checks = dict.fromkeys(check for value in plan.results for check in value.checks)
        self._failures = [each for each in checks if isinstance(each, Failures)]

    def _result(self, value: Value, resolve: Resolver) -> _Result:
        (piece,), strided = value.pieces, Strided(value.strides, resolve) if value.strides else None
        part = None if piece == whole(piece.buffer) else piece[1:]
        order = {check: k for k, check in enumerate(dict.fromkeys(value.checks))}
        return _Result(value.meta, self._slots[piece.buffer], part, strided, order)

    def run(self, backend: ResidentBackend, operands: Sequence[Any]) -> list[tuple[Meta, Storage]]:
        """Queues the plan and returns its results. Returns none if only the plan itself can run."""
        views: list[View] = []
        open_checks: dict[Failures | int, Sequence[Check]] = {}
        for k in self._sources:
            views.append((operand := operands[k]).only)
            if operand.checks and (left := pending(operand.checks)):
                open_checks[k] = left
        script = self._script
        if self._uploads or script.steps:
            if not isinstance(backend, DeviceBackend):
                if self._uploads or len(script.steps) > 1:
                    return []
                self._launch(backend, views)
            else:
                for k, start, stop in self._uploads:
                    views.append(upload(backend, operands[k][start:stop]))
                if not backend.play(script, views):
                    return []
        for each in self._failures:
            open_checks[each] = (self._check(each, backend, views),)
        results = []
        for meta, slot, part, strided, order in self._results:
            view = views[slot]
            if part:
                view = View(view.memory, view.offset + part[0], part[1])
            checks = _inherited(open_checks, order) if open_checks else ()
            results.append((meta, Storage(backend, (view,), checks, strided)))
        return results

    def _launch(self, backend: ResidentBackend, views: list[View]) -> None:
        ((program, inputs, outputs, config),) = self._script.steps
        views += [View(backend.allocate(x.nbytes), 0, x.nbytes) for x in self._script.kept]
        given, written = ([self._view(x, backend, views) for x in y] for y in (inputs, outputs))
        backend.launch(program, given, written, config)

    def _view(self, region: Region | View, backend: ResidentBackend, views: list[View]) -> View:
        buffer, offset, nbytes = region
        if (slot := self._slots.get(buffer)) is None:
            return View(backend.allocate(nbytes), 0, nbytes)
        view = views[slot]
        return view if nbytes == view.nbytes else View(view.memory, view.offset + offset, nbytes)

    def _check(self, failures: Failures, backend: ResidentBackend, views: list[View]) -> Check:
        reports = failures.reports.items()
        outputs = {name: [self._view(x, backend, views) for x in pages] for name, pages in reports}
        return Check(backend, failures.program, outputs, failures.origin)


def _inherited(
    checks: Mapping[Failures | int, Sequence[Check]], order: Mapping[Failures | int, int]
) -> tuple[Check, ...]:
    own = sorted(filter(order.__contains__, checks), key=order.__getitem__)
    return pending([check for each in own for check in checks[each]])


def _step(launch: Launch, operands: Sequence[Any]) -> Step:
    numbers = {name: operands[k] for name, k in launch.scalars}
    inputs, outputs = launch.inputs, map(whole, launch.outputs)
    config = DispatchConfig({**launch.config.parameters, **numbers})
    return Step(
        launch.program, tuple(map(View._make, inputs)), tuple(map(View._make, outputs)), config
    )


def can_repeat(plan: LaunchPlan) -> bool:
    """Returns whether a Repeat can stand for a plan."""
    uploaded: list[Buffer] = []
    for command in plan.commands:
        if isinstance(command, Upload):
            if command.source.buffer.data is not None:
                return False
            uploaded.append(command.target)
        elif isinstance(command, Launch) and command.in_place:
            return False
    is_plain = all(len(value.pieces) == 1 and not value.counted for value in plan.results)
    is_whole = all(len(each) <= 1 for each in plan.operands)
    return is_plain and is_whole and sum(each.nbytes for each in uploaded) <= _MOST_UPLOADED
