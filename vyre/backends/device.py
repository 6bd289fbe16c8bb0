"""What the backends that drive a device share: pooled memory, and one lock on the driver."""

import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial, wraps
from typing import Any, ClassVar, Concatenate, ParamSpec, TypeVar
from weakref import ref

from vyre.backends.adapters import Adapter
from vyre.backends.compiling import CompilingBackend
from vyre.backends.forking import check_process, forks
from vyre.backends.pool import Allocation, Pool
from vyre.backends.protocol import DispatchConfig, Limits, View
from vyre.backends.recording import Player, Recording, Scratch, Script
from vyre.backends.schedules import Compiled, Schedule, buffers_of, output_sizes
from vyre.errors import Unsupported, VyreError
from vyre.interrupts import redeliver_swallowed_interrupts
from vyre.ir import Program, Role
from vyre.ir.reports import LENGTHS

_CACHED_CONSTANTS = 512
_IDLE_BINDINGS = 6
"""The pool keeps idle memory for this many full bindings, and at least _IDLE_BYTES. A sort in two
windows uses five.
"""
_IDLE_BYTES = 256 << 20
_new = tuple.__new__
"""Makes a named tuple in a third of the time that its class takes."""

B = TypeVar("B", bound="DeviceBackend")
P = ParamSpec("P")
R = TypeVar("R")


def guarded(method: Callable[Concatenate[B, P], R]) -> Callable[Concatenate[B, P], R]:
    """Makes a method take the lock, refuse a forked child, and convert the driver's errors."""

    @wraps(method)
    def call(self: B, /, *args: P.args, **kwargs: P.kwargs) -> R:
        check_process()
        with self._lock:
            try:
                return method(self, *args, **kwargs)
            except self._DRIVER_ERROR as error:
                raise self._lost(error) from error

    return call


class DeviceBackend(CompilingBackend):
    """A ResidentBackend on one adapter. Threads may share it."""

    id: str
    _DRIVER_ERROR: ClassVar[type[Exception]]

    def __init__(
        self, adapter: Adapter, limits: Limits, compile: Callable[[Program], Compiled]
    ) -> None:
        super().__init__(compile)
        redeliver_swallowed_interrupts()
        self.adapter, self.limits, self._lock = adapter, limits, threading.RLock()
        idle = max(_IDLE_BINDINGS * limits.binding_bytes, _IDLE_BYTES)
        self._pool = Pool(
            self._create, limits.binding_bytes, idle, self._forget_players, self._release
        )
        self._recordings: dict[int, Recording] = {}
        """By the id of their script, with which they go, on any thread."""
        self._known: dict[View, bytes] = {}
        """The lengths that the last launch reported, if they were read with one of its flags."""
        self._forks = forks()
        self._constant = lru_cache(_CACHED_CONSTANTS)(self._uploaded)

    def __str__(self) -> str:
        return f"{self.id} ({self.adapter})"

    @guarded
    def write(self, view: View, data: memoryview) -> None:
        """Fills a view."""
        self._known.clear()
        self._write(view, data)

    @guarded
    def read(self, view: View, into: memoryview) -> None:
        """Copies a view's contents, and waits for them unless they are known."""
        if known := self._known.pop(view, None):
            into[:] = known
        else:
            self._read(view, into)

    @abstractmethod
    def _write(self, view: View, data: memoryview) -> None:
        """Fills a view."""

    @abstractmethod
    def _read(self, view: View, into: memoryview) -> None:
        """Waits for a view's contents and copies them."""

    @abstractmethod
    def _run(self, schedule: Schedule, views: dict[str, View]) -> None:
        """Queues a launch's commands."""

    @abstractmethod
    def _player(self, recording: Recording, fixed: Sequence[View]) -> Player:
        """Returns what plays a recording, given the views of its fixed slots."""

    @abstractmethod
    def _create(self, size: int) -> Any:
        """Returns a new buffer for the pool, or None if the device refuses."""

    @abstractmethod
    def _release(self) -> None:
        """Frees the buffers that the pool has dropped."""

    @abstractmethod
    def _lost(self, error: Exception) -> VyreError:
        """Converts an error of the driver to one for the user."""

    @guarded
    def compiled(self, program: Program) -> Compiled:
        """Returns a program's pipelines, which only one thread may ask of the driver at a time."""
        return super().compiled(program)

    @guarded
    def dispatch(
        self, program: Program, inputs: Sequence[bytes], config: DispatchConfig
    ) -> list[bytes]:
        """Uploads the inputs, runs the program, and returns the bytes of its outputs."""
        self._compiled(program)
        views = [self._uploaded(data) for data in inputs]
        outputs = [self._fresh(nbytes) for nbytes in output_sizes(program, inputs, config)]
        self.launch(program, views, outputs, config)
        results = [bytearray(view.nbytes) for view in outputs]
        for view, result in zip(outputs, results, strict=True):
            self.read(view, memoryview(result))
        return [bytes(result) for result in results]

    @guarded
    def allocate(self, nbytes: int) -> Allocation:
        """Returns device memory from the pool. Raises Unsupported for more than one binding."""
        if nbytes > self.limits.binding_bytes:
            raise Unsupported(
                f"a buffer of {nbytes:,} bytes is over the {self.limits.binding_bytes:,} "
                f"that one binding holds on {self.adapter}",
                "pass less data at a time",
            )
        return self._pool.take(nbytes)

    @guarded
    def launch(
        self,
        program: Program,
        inputs: Sequence[View],
        outputs: Sequence[View],
        config: DispatchConfig,
    ) -> None:
        """Queues a program. It waits only for a repeat with a flag, once in each round."""
        schedule = self._schedule_for(program, inputs, outputs, config)
        views = dict(zip(schedule.given, (*inputs, *outputs), strict=True))
        for buffer, nbytes in schedule.own:
            constant = buffer.role is Role.CONSTANT
            views[buffer.name] = self._constant(buffer.data) if constant else self._fresh(nbytes)
        self._known.clear()
        self._run(schedule, views)

    def _commands(
        self, schedule: Schedule, views: dict[str, View], peeked: Callable[[list[View]], bytes]
    ) -> Iterator[Any]:
        """Yields a launch's commands, waiting for each flag that decides on them.

        `peeked` returns the bytes of some small views, or none if the launch has failed. The
        lengths that the launch has reported are read with each flag. Unless a later command may
        change them, the caller can then go on while the device runs the rest.
        """
        report = [views[LENGTHS]] if LENGTHS in views else []

        def raised(flag: str) -> bool:
            word = views[flag]._replace(nbytes=min(views[flag].nbytes, 4))
            found = peeked([word, *report])
            self._known = dict.fromkeys(report, found[word.nbytes :])
            return any(found[: word.nbytes])

        for command in schedule.commands(raised):
            if LENGTHS in buffers_of(command):
                self._known.clear()
            yield command

    def play(self, script: Script, views: list[View]) -> bool:
        """Queues a script on the views that it is given, and appends those that it keeps.

        Returns False, and does nothing, if the data decide its commands. Each short call comes this
        way, so it does the work of `guarded` itself.
        """
        if self._forks:
            check_process()
        with self._lock:
            try:
                if not (recording := self._recordings.get(id(script)) or self._recorded(script)):
                    return False
                for nbytes in recording.kept_bytes:
                    views.append(_new(View, (self._pool.take(nbytes), 0, nbytes)))
                (recording.player or self._prepared(recording)).play(views)
            except self._DRIVER_ERROR as error:
                raise self._lost(error) from error
        return True

    def _recorded(self, script: Script) -> Recording | None:
        schedules = [self._schedule_for(*step) for step in script.steps]
        if any(each.fixed is None for each in schedules):
            return None
        recording = Recording(script, schedules, self._pool.size_class)
        recording.script = ref(script, partial(self._recordings.pop, id(script)))
        self._recordings[id(script)] = recording
        return recording

    def _prepared(self, recording: Recording) -> Player:
        fixed = [
            View(self._pool.shared(*x), 0, x.size) if isinstance(x, Scratch) else self._constant(x)
            for x in recording.fixed
        ]
        recording.player = self._player(recording, fixed)
        return recording.player

    def _forget_players(self) -> None:
        for recording in self._recordings.copy().values():
            recording.player = None

    def _fresh(self, nbytes: int) -> View:
        return View(self.allocate(nbytes), 0, nbytes)

    def _uploaded(self, data: bytes) -> View:
        view = self._fresh(memoryview(data).nbytes)
        if view.nbytes:
            self.write(view, memoryview(data).cast("B"))
        return view
