"""Runs a launch plan on a backend."""

from collections.abc import Iterator, MutableMapping, Sequence, Sized
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from vyre.backends.compiling import CompilingBackend
from vyre.backends.protocol import DispatchConfig, InHostMemory, ResidentBackend, View
from vyre.errors import DataError
from vyre.ir import Program
from vyre.ir.types import Lanes
from vyre.plan import launches
from vyre.plan.builder import Resolver
from vyre.plan.graph import Meta
from vyre.plan.launches import (
    Buffer,
    Failures,
    Free,
    Launch,
    LaunchPlan,
    Placement,
    Region,
    Value,
)
from vyre.plan.pieces import aligned
from vyre.plan.planner import Placements, Plan, plan_of_copy
from vyre.runtime.checks import Check, first_error, pending
from vyre.runtime.lengths import Lengths
from vyre.runtime.repeats import Repeat, Wrap, can_repeat
from vyre.runtime.storage import Data, Storage, Strided
from vyre.runtime.transfers import download, upload

_CACHED_REPEATS = 64

R = TypeVar("R")
Pipelines = dict[Program, object]
"""Holds what a backend has compiled for some programs, which stays compiled meanwhile."""


def run(
    plan: Plan,
    backend: ResidentBackend,
    operands: Sequence[Data | int],
    wrap: Wrap[R],
    pipelines: Pipelines | None = None,
) -> list[R]:
    """Queues a plan's launches, and returns its results. A number is the literal of a Scalar."""
    placements = placements_of(operands)
    again = repeat_of(plan, placements, operands)
    if again and (made := again.run(backend, operands, wrap)):
        return made
    if (found := plan._cached.get(placements)) is not None:
        execution = _Execution(backend, operands, {}, pipelines)
    else:
        # While the planner is at work, only its references tell which buffers are still needed.
        execution = _Execution(backend, operands, WeakKeyDictionary(), pipelines)
        found = plan._launches(placements, execution)
    execution.run(found)
    return [wrap(each.meta, execution.stored(each, plan._resolve)) for each in found.results]


def repeat_of(plan: Plan, placements: Placements, operands: Sequence[Data | int]) -> Repeat | None:
    """Returns the quick form of a plan, if it has run with these placements and numbers before."""
    key = placements, *[each for each in operands if type(each) is int]
    if (known := plan._repeats.get(key)) is True and (found := plan._cached.get(placements)):
        known = can_repeat(found) and Repeat(found, operands, plan._resolve)
        plan._repeats[key] = known
    elif known is None:
        if len(plan._repeats) >= _CACHED_REPEATS:
            plan._repeats.clear()
        plan._repeats[key] = True
    return known if isinstance(known, Repeat) else None


def placements_of(operands: Sequence[Data | int]) -> Placements:
    """Returns how each operand lies in memory."""
    return tuple([x.placement if isinstance(x, Storage) else _placement(x) for x in operands])


def contiguous(meta: Meta, storage: Storage) -> Storage:
    """Returns the storage of an array with its elements in order, which for a view is a copy."""
    if storage.strided is None:
        return storage
    plan = plan_of_copy(meta, storage.backend.limits, storage.strided.resolve)
    return run(plan, storage.backend, [storage], lambda _, copy: copy)[0]


def _placement(operand: Sized | int) -> Placement | None:
    """Returns the placement of a number or of bytes on the host."""
    return None if isinstance(operand, int) else Placement(((0, len(operand)),), on_host=True)


class _Execution:
    """The memory of one run: for each buffer, a view on the backend or bytes on the host."""

    def __init__(
        self,
        backend: ResidentBackend,
        operands: Sequence[Data | int],
        memory: MutableMapping[Buffer, Any],
        pipelines: Pipelines | None = None,
    ) -> None:
        self._backend, self._operands, self._memory = backend, operands, memory
        self._pipelines = pipelines
        self._checks: dict[Failures, Check] = {}
        self._contents: dict[Region, bytes] = {}
        self._lengths: dict[Region, Lengths] = {}
        self._borrowed: dict[Buffer, Lanes] = {}

    def run(self, plan: LaunchPlan) -> None:
        """Queues a plan's commands."""
        memory = self._memory
        for buffers, operand in zip(plan.operands, self._operands, strict=False):
            if isinstance(operand, Storage):
                for buffer, piece in zip(buffers, operand.pieces, strict=False):
                    memory[buffer] = aligned(piece)
            elif buffers:
                memory[buffers[0]] = operand
        for command in plan.commands:
            if isinstance(command, Launch):
                self._launch(command)
            elif isinstance(command, Free):
                for buffer in command.buffers:
                    memory.pop(buffer, None)
            elif isinstance(self._backend, InHostMemory):
                self._borrowed[command.target] = data = self._on_host(command.source)
                memory[command.target] = self._backend.borrow(data)
            else:
                memory[command.target] = upload(self._backend, self._on_host(command.source))

    def _launch(self, launch: Launch) -> None:
        inputs = [self._view(each) for each in launch.inputs]
        if launch.in_place:
            self._backend.launch(launch.program, inputs, inputs[:1], launch.config)
            return
        (program, _, buffers, config, scalars, *_), backend = launch, self._backend
        if scalars:
            numbers: dict[str, Any] = {name: self._operands[k] for name, k in scalars}
            config = DispatchConfig({**config.parameters, **numbers})
        if (pipelines := self._pipelines) is not None and program not in pipelines:
            pipelines[program] = isinstance(backend, CompilingBackend) and backend.compiled(program)
        outputs = [View(backend.allocate(each.nbytes), 0, each.nbytes) for each in buffers]
        backend.launch(program, inputs, outputs, config)
        self._memory.update(zip(buffers, outputs, strict=True))

    def _view(self, region: Region) -> View:
        buffer, offset, nbytes = region
        if (view := self._memory.get(buffer)) is None:
            # Only an empty buffer, such as the carry of a first window, is never written.
            assert not buffer.nbytes
            return View(self._backend.allocate(0), 0, 0)
        return view if nbytes == buffer.nbytes else View(view.memory, view.offset + offset, nbytes)

    def _on_host(self, region: Region) -> Any:
        buffer, offset, nbytes = region
        data = self._memory[buffer] if buffer.data is None else np.frombuffer(buffer.data, np.uint8)
        return data[offset : offset + nbytes]

    def read(self, regions: Sequence[Region]) -> bytes:
        """Waits for some ranges, and returns their contents."""
        if regions[0].buffer.on_host:
            return b"".join(map(self._on_host, regions))
        for each in (each for each in regions if each not in self._contents):
            self._contents[each] = download(self._backend, [self._view(each)]).tobytes()
        return b"".join(map(self._contents.__getitem__, regions))

    def error(self, checks: Sequence[launches.Check]) -> DataError | None:
        """Waits for some checks, and returns the first one's error."""
        return first_error(self._bound(checks))

    def _bound(self, checks: Sequence[launches.Check]) -> Iterator[Check]:
        for each in checks:
            if isinstance(each, int):
                yield from getattr(self._operands[each], "checks", ())
                continue
            if each not in self._checks:
                self._checks[each] = Check(self._backend, each, [*map(self._view, each.regions)])
            yield self._checks[each]

    def stored(self, value: Value, resolve: Resolver) -> Storage:
        """Returns a result, which outlasts the run."""
        checks = pending(found) if (found := [*self._bound(value.checks)]) else ()
        for buffer in (each.buffer for each in value.pieces if each.buffer in self._borrowed):
            self._memory[buffer] = upload(self._backend, self._borrowed.pop(buffer))
        pieces = [self._view(each) for each in value.pieces]
        if not (counted := value.counted):
            strided = Strided(value.strides, resolve) if value.strides else None
            return Storage(self._backend, pieces, checks, strided)
        if (report := counted.report) not in self._lengths:
            words = self._contents.get(report)
            self._lengths[report] = Lengths(self._backend, resolve, self._view(report), words)
        return self._lengths[report].result(counted, value.meta.type.size, pieces, checks)
