"""Runs a launch plan again, with all that does not depend on the operands' memory done once."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from vyre.backends.device import DeviceBackend
from vyre.backends.protocol import ResidentBackend, View
from vyre.plan.builder import Resolver
from vyre.plan.graph import Meta
from vyre.plan.launches import Buffer, Counted, Failures, Launch, LaunchPlan, Upload, Value, whole
from vyre.runtime.checks import Check, pending
from vyre.runtime.lengths import Lengths
from vyre.runtime.scripts import launch_alone, script_of
from vyre.runtime.storage import Storage, Strided
from vyre.runtime.transfers import upload

R = TypeVar("R")
Wrap = Callable[[Meta, Storage], R]
"""Makes what a caller wants of a result, such as an Array."""

_MOST_UPLOADED = 1 << 20
"""A repeat uploads everything first, where the plan itself would hold one window at a time."""


_Cause = Failures | int
"""What a result may fail by: a launch, or the operand at that position."""


class _Result(NamedTuple):
    meta: Meta
    slot: int
    part: tuple[int, int] | None
    """Its offset and its size, unless it fills the slot."""
    strided: Strided | None
    counted: Counted | None
    order: dict[_Cause, int]
    """Numbers what it may fail by."""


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
        launches = (each for each in plan.commands if isinstance(each, Launch))
        self._script, self._resolve = script_of(launches, operands, given, kept), resolve
        self._sources = [own[buffer] for buffer in stored]
        self._uploads = [(own[x.buffer], x.offset, x.offset + x.nbytes) for x, _ in uploads]
        # A plain tuple unpacks in half the time that a named one takes.
        self._results = [(*self._result(value),) for value in plan.results]
        checks = dict.fromkeys(check for value in plan.results for check in value.checks)
        self._failures = [
            (each, [self._script.slots[region.buffer] for region in each.regions])
            for each in checks
            if isinstance(each, Failures)
        ]
        first, *others = plan.results
        is_plain = [*first.pieces] == [*map(whole, kept)] and not (first.strides or others)
        self._plain = first.meta if is_plain else None
        """The Meta of the result, if the plan keeps nothing but that, as most do."""

    def _result(self, value: Value) -> _Result:
        (piece,), strided = value.pieces, value.strides and Strided(value.strides, self._resolve)
        slot, part = (
            self._script.slots[piece.buffer],
            None if piece == whole(piece.buffer) else piece[1:],
        )
        order = {check: k for k, check in enumerate(dict.fromkeys(value.checks))}
        return _Result(value.meta, slot, part, strided or None, value.counted, order)

    def run(self, backend: ResidentBackend, operands: Sequence[Any], wrap: Wrap[R]) -> list[R]:
        """Queues the plan and returns its results. They are empty if only the plan can run."""
        views: list[View] = []
        open_checks: dict[_Cause, tuple[Check, ...]] = {}
        for k in self._sources:
            operand = operands[k]
            if operand.backend is not backend:
                return []
            views.append(operand.only)
            if operand.checks and (left := pending(operand.checks)):
                open_checks[k] = left
        script = self._script
        if self._uploads or script.steps:
            if isinstance(backend, DeviceBackend):
                for k, start, stop in self._uploads:
                    views.append(upload(backend, operands[k][start:stop]))
                if not backend.play(script, views):
                    return []
            elif self._uploads or len(script.steps) > 1:
                return []
            else:
                launch_alone(backend, script, views)
        if self._plain and not open_checks:
            return [wrap(self._plain, Storage(backend, (views[-1],)))]
        return self._wrapped(backend, views, open_checks, wrap)

    def _wrapped(
        self,
        backend: ResidentBackend,
        views: list[View],
        open_checks: dict[_Cause, tuple[Check, ...]],
        wrap: Wrap[R],
    ) -> list[R]:
        for failures, slots in self._failures:
            open_checks[failures] = (Check(backend, failures, [views[k] for k in slots]),)
        results: list[R] = []
        lengths: dict[int, Lengths] = {}
        for meta, slot, part, strided, counted, order in self._results:
            view = views[slot]
            if part:
                view = View(view.memory, view.offset + part[0], part[1])
            checks = _inherited(open_checks, order) if open_checks else ()
            if counted:
                if (at := self._script.slots[counted.report.buffer]) not in lengths:
                    lengths[at] = Lengths(backend, self._resolve, views[at])
                storage = lengths[at].result(counted, meta.type.size, (view,), checks)
            else:
                storage = Storage(backend, (view,), checks, strided)
            results.append(wrap(meta, storage))
        return results


def _inherited(
    checks: Mapping[_Cause, tuple[Check, ...]], order: Mapping[_Cause, int]
) -> tuple[Check, ...]:
    if len(checks) == 1:
        ((cause, found),) = checks.items()
        return found if cause in order else ()
    own = sorted(filter(order.__contains__, checks), key=order.__getitem__)
    return pending([check for each in own for check in checks[each]])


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
    is_plain = {len(value.pieces) for value in plan.results} == {1}
    is_whole = all(len(each) <= 1 for each in plan.operands)
    return is_plain and is_whole and sum(each.nbytes for each in uploaded) <= _MOST_UPLOADED
