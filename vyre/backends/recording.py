"""Launches that are queued again and again, with all their commands worked out once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple, Protocol
from weakref import ref

from vyre.backends.protocol import DispatchConfig, View
from vyre.backends.schedules import Schedule, buffers_of
from vyre.ir import Clear, Program, Role


class Step(NamedTuple):
    """A launch. The `memory` of each view only stands for some, and has its `nbytes`."""

    program: Program
    inputs: tuple[View, ...]
    outputs: tuple[View, ...]
    config: DispatchConfig


@dataclass(frozen=True, eq=False)
class Script:
    """Launches, the memory that each run is given, and that which it returns."""

    steps: tuple[Step, ...]
    given: tuple[Any, ...]
    kept: tuple[Any, ...]

    @cached_property
    def slots(self) -> dict[Any, int]:
        """The position of each of those among the views of a run."""
        return dict(zip((*self.given, *self.kept), count()))


class Command(NamedTuple):
    """A Dispatch or a Clear. The `memory` of each of its views is the number of a slot."""

    action: Any
    views: tuple[View, ...]


class Scratch(NamedTuple):
    """Names a buffer that all of a backend's recordings share, since they run one at a time."""

    size: int
    number: int


class Player(Protocol):
    """Plays one recording on one backend."""

    def play(self, views: list[View]) -> None:
        """Queues the commands, given the views that differ from run to run."""


class Recording:
    """A script's commands. The first slots are those of the script, and `fixed` fills the rest."""

    def __init__(
        self, script: Script, schedules: Sequence[Schedule], size_class: Callable[[int], int]
    ) -> None:
        self.name = " or ".join(dict.fromkeys(each.program.name for each in schedules))
        self.nbytes = sum(each.nbytes for each in schedules)
        """The bytes that its launches bind, in all."""
        self.kept_bytes = [each.nbytes for each in script.kept]
        self.commands: list[Command] = []
        self.fixed: list[Scratch | bytes] = []
        """Scratch, or the data of a constant."""
        self.player: Player | None = None
        """It holds the scratch, and so goes when the pool is emptied."""
        self.script: ref[Script] | None = None
        """Its callback has the backend drop this recording."""
        self._size_class, self._made = size_class, Counter[int]()
        self._slots = dict(script.slots)
        self.variable = len(self._slots)
        """How many slots differ from run to run."""
        self._free = defaultdict[int, list[int]](list)
        views = [(*step.inputs, *step.outputs) for step in script.steps]
        last_use = {view.memory: k for k, each in enumerate(views) for view in each}
        for k, schedule in enumerate(schedules):
            used = self._add(schedule, views[k])
            lasting = {self._slots[x.memory] for x in views[k] if last_use[x.memory] > k}
            for slot in sorted({slot for slot in used if slot >= self.variable} - lasting):
                if isinstance(each := self.fixed[slot - self.variable], Scratch):
                    self._free[each.size].append(slot)
        del self._slots, self._made, self._free

    def _add(self, schedule: Schedule, given: Sequence[View]) -> list[int]:
        """Adds the commands of one launch, and returns its slots."""
        for memory, _, _ in given:
            if memory not in self._slots:
                self._slots[memory] = self._scratch(memory.nbytes)
        placed = (each._replace(memory=self._slots[each.memory]) for each in given)
        views = dict(zip(schedule.given, placed, strict=True))
        for buffer, nbytes in schedule.own:
            slot = (
                self._slot(buffer.data) if buffer.role is Role.CONSTANT else self._scratch(nbytes)
            )
            views[buffer.name] = View(slot, 0, nbytes)
        for action in schedule.fixed or ():
            if not isinstance(action, Clear) or views[action.buffer].nbytes:
                self.commands.append(Command(action, tuple(views[x] for x in buffers_of(action))))
        return [view.memory for view in views.values()]

    def _scratch(self, nbytes: int) -> int:
        if free := self._free[size := self._size_class(nbytes)]:
            return free.pop()
        self._made[size] += 1
        return self._slot(Scratch(size, self._made[size]))

    def _slot(self, contents: Scratch | bytes) -> int:
        self.fixed.append(contents)
        return self.variable + len(self.fixed) - 1
