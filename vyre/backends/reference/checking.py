"""The interpreter's checking mode: it reports what makes a result depend on the device."""

from collections import deque
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from vyre.backends.protocol import DispatchConfig
from vyre.backends.reference import ReferenceBackend
from vyre.backends.reference.debugging import FailedAssertion
from vyre.backends.reference.interpreter import Batch, Dispatch
from vyre.backends.reference.memory import Memory, of_lanes
from vyre.errors import VyreError
from vyre.ir import nodes as n
from vyre.ir import reports, tree
from vyre.ir.schedule import measure
from vyre.ir.types import Lanes, Type

_LOOP_BUDGET = 65_535
"""Trips an invocation, over all of its loops, that Mesa allows."""

_CONFLICTS = {
    "read": ("write", "atomic write"),
    "write": ("read", "write", "atomic read", "atomic write"),
    "atomic read": ("write",),
    "atomic write": ("read", "write"),
}
_RECALLED_LOADS = 8
_NOBODY = np.iinfo(np.int64).max


class Hazard(VyreError):
    """A fault of a valid program.

    Its kind is a "race", "unwritten" memory, a bad "index", a long "loop" or a failed "assert".
    """

    def __init__(self, problem: str, fix: str, kind: str) -> None:
        super().__init__(problem, fix)
        self.args, self.kind = (problem, fix, kind), kind


class _Accesses:
    """Who has made one kind of access to each cell of a buffer during a pass.

    It keeps the range of workgroups, and the range of invocations since their last barrier.
    """

    def __init__(self, cells: int) -> None:
        self.least_group, self.least_lane = np.full((2, cells), _NOBODY)
        self.last_group, self.last_lane, self.epoch = np.full((3, cells), -1)

    def add(self, cells: Lanes, group: Lanes, lane: Lanes, epoch: Lanes) -> None:
        stale = cells[self.epoch[cells] != epoch]
        self.least_lane[stale], self.last_lane[stale], self.epoch[cells] = _NOBODY, -1, epoch
        for least, last, who in (
            (self.least_group, self.last_group, group),
            (self.least_lane, self.last_lane, lane),
        ):
            np.minimum.at(least, cells, who)
            np.maximum.at(last, cells, who)

    def by_others(self, cells: Lanes, group: Lanes, lane: Lanes, epoch: Lanes) -> Lanes:
        """Whether an invocation that no barrier separates from these has been there."""
        other_group = (self.least_group[cells] < group) | (self.last_group[cells] > group)
        other_lane = (self.least_lane[cells] < lane) | (self.last_lane[cells] > lane)
        return np.asarray(other_group | (other_lane & (self.epoch[cells] == epoch)))


_History = dict[tuple[Memory, str], _Accesses]


@lru_cache(256)
def _written(program: n.Program, name: str) -> set[str]:
    """Only the buffers that a pass changes can have races in it."""
    (kernel,) = (each for each in tree.passes(program) if each.name == name)
    return tree.buffers_written(program, kernel)


class _Watched(Batch):
    """A batch that records each access before it makes it."""

    def __init__(self, dispatch: Dispatch, groups: range, history: _History, budget: int) -> None:
        super().__init__(dispatch, groups)
        self.history, self.budget = history, budget
        self.written = _written(self.program, self.kernel.name)
        self.epochs = np.zeros(self.lanes, np.int64)
        self.trips = np.zeros(self.lanes, np.int64)
        self.last_loaded: dict[str, deque[Lanes]] = {}
        """For each buffer, the indexes of the last few atomic loads."""

    def trip(self, running: Lanes) -> None:
        self.trips += running
        if self.trips.max() > self.budget:
            problem = f"an invocation of {self.kernel.name} makes over {self.budget:,} loop trips"
            raise Hazard(problem, "spread the work, or resume it in a repeat", "loop")

    def barrier(self, active: Lanes) -> None:
        self.epochs += active

    def atomic(self, op: str, name: str, args: list[Lanes], active: Lanes) -> Lanes:
        """A load and a store are two steps, between which another's update would be lost."""
        memory, index = self.memory(name), args[0]
        loaded = self.last_loaded.setdefault(name, deque(maxlen=_RECALLED_LOADS))
        if op == "load":
            loaded.append(np.where(active, index.astype(np.int64), -1))
        if op != "store" or not loaded:
            return super().atomic(op, name, args, active)
        updating = active & (index == np.array(loaded)).any(0) & (index < memory.nbytes // 4)
        is_lost = np.zeros(self.lanes, bool)
        if earlier := self.history.get((memory, "atomic write")):
            _, who = self._cells(name, Type.U32, index, updating)
            is_lost[updating] = earlier.by_others(*who)
            is_lost &= memory.load(Type.U32, index) != args[1]
        found = super().atomic(op, name, args, active)
        if (is_lost | updating & (memory.load(Type.U32, index) != args[1])).any():
            problem = f"in {self.kernel.name}, a load and a store of {name} can lose an update"
            raise Hazard(
                problem, "use one atomic, such as atomic_max or atomic_compare_exchange", "race"
            )
        return found

    def _cells(
        self, name: str, view: Type, index: Lanes, active: Lanes
    ) -> tuple[Lanes, tuple[Lanes, Lanes, Lanes, Lanes]]:
        """Returns the cells of one copy that an access touches, and what `_Accesses` takes."""
        memory, cell = self.memory(name), min(self.program.buffer[name].type.size, 4)
        (lanes,), index = active.nonzero(), of_lanes(index, active).astype(np.int64)
        parts, length = view.size // cell, memory.nbytes // cell
        cells, lanes = (index[:, None] * parts + np.arange(parts)).ravel(), lanes.repeat(parts)
        offsets, lanes = cells[cells < length], lanes[cells < length]
        cells = offsets if memory.owners is None else offsets + memory.owners[lanes] * length
        groups = self.ids["group_id"][lanes].astype(np.int64)
        return offsets, (cells, groups, lanes, self.epochs[lanes])

    def touch(self, kind: str, name: str, view: Type, index: Lanes, active: Lanes) -> None:
        if name not in self.written:
            return
        buffer, memory = self.program.buffer[name], self.memory(name)
        if kind.endswith("write") and (active & (index > Type.I32.max)).any():
            problem = f"{self.kernel.name} writes {name} at an index that has wrapped below zero"
            raise Hazard(problem, "guard the subtraction", "index")
        if buffer.role is n.Role.PRIVATE:
            return
        cell, (offsets, who) = min(buffer.type.size, 4), self._cells(name, view, index, active)
        if (memory, kind) not in self.history:
            self.history[memory, kind] = _Accesses(memory.nbytes // cell * len(memory.rows))
        self.history[memory, kind].add(*who)
        for other in _CONFLICTS[kind]:
            earlier = self.history.get((memory, other))
            if earlier and (raced := earlier.by_others(*who)).any():
                element = offsets[raced.argmax()] * cell // buffer.type.size
                what = f"in {self.kernel.name}, the {kind} of {name}[{element}]"
                problem = f"{what} races with another invocation's {other}"
                fix = "put a barrier or a pass between them, or use atomics"
                raise Hazard(problem, fix, "race")


def _kept(
    program: n.Program, outputs: Sequence[bytes], given: Mapping[str, int]
) -> dict[str, bytes]:
    """Returns what a caller uses of a run. If a buffer was too short, that is only the lengths."""
    named = reports.meaningful(program, outputs)
    reported = reports.lengths(program, named[reports.LENGTHS]) if reports.LENGTHS in named else {}
    if reports.rooms_wanted(program, reported, given):
        return {reports.LENGTHS: named[reports.LENGTHS]}
    return named


class CheckingBackend(ReferenceBackend):
    """Gives the interpreter's results, or raises a Hazard. It does not print.

    It runs each program twice: with the workgroups in opposite orders, and with different garbage
    in the memory that is not cleared.
    """

    def __init__(self, loop_budget: int = _LOOP_BUDGET, pass_budget: int | None = None) -> None:
        super().__init__()
        self.loop_budget, self.pass_budget = loop_budget, pass_budget
        self.most_trips = self.most_passes = self._passes = 0
        self._backwards = False

    def dispatch(
        self, program: n.Program, inputs: Sequence[bytes], config: DispatchConfig
    ) -> list[bytes]:
        """The contents of the program's outputs."""
        results, self._passes = [], 0
        for backwards in (False, True):
            self._backwards, self.unwritten = backwards, 0x5A if backwards else 0xA5
            results.append(super().dispatch(program, inputs, config))
        given = measure(program, [len(each) for each in inputs], config.parameters)
        first = _kept(program, results[0], given)
        if _kept(program, results[1], given) == first:
            return results[0]
        # Forwards with the second garbage tells the two causes apart.
        self._backwards = False
        if _kept(program, super().dispatch(program, inputs, config), given) != first:
            problem = f"{program.name} depends on memory that it has not written"
            raise Hazard(problem, "write every element, or remove clear = false", "unwritten")
        problem = f"{program.name} depends on the order in which workgroups run"
        raise Hazard(problem, "keep the values that atomics return out of its results", "race")

    def once(
        self, program: n.Program, inputs: Sequence[bytes], config: DispatchConfig
    ) -> list[bytes]:
        """Makes only the second run, for a caller that knows what the outputs should be."""
        self._backwards, self.unwritten = True, 0x5A
        return super().dispatch(program, inputs, config)

    def _run(self, dispatch: Dispatch) -> None:
        """Runs the workgroups in at least two batches, so that their order can show."""
        self._passes += 1
        self.most_passes = max(self.most_passes, self._passes)
        if self.pass_budget and self._passes > self.pass_budget:
            problem = f"{dispatch.program.name} makes over {self.pass_budget:,} dispatches"
            raise Hazard(problem, "end its repeats sooner", "loop")
        history: _History = {}
        batches = dispatch.batches((dispatch.group_count + 1) // 2)
        for groups in reversed(batches) if self._backwards else batches:
            batch = _Watched(dispatch, groups, history, self.loop_budget)
            try:
                batch.run()
            except FailedAssertion as error:
                raise Hazard(error.problem, error.fix, "assert") from None
            self.most_trips = max(self.most_trips, int(batch.trips.max()))
