"""Plays a recording, with the bind groups that it last had for the same buffers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from vyre.backends.protocol import View
from vyre.backends.recording import Command, Recording
from vyre.backends.wgpu.pipelines import Pipeline
from vyre.backends.wgpu.queue import Queue, Ticket
from vyre.ir import Clear

_BINDINGS = 8
"""The most sets of buffers that a recording remembers. Its results mostly take turns in two."""


class Player:
    """`bind_group` returns that of a pipeline for some views."""

    def __init__(
        self,
        queue: Queue,
        bind_group: Callable[[Pipeline, Sequence[View]], Any],
        recording: Recording,
        fixed: Sequence[View],
    ) -> None:
        self._queue, self._bind_group, self._fixed = queue, bind_group, fixed
        self._commands, self._given = (
            recording.commands,
            recording.variable - len(recording.kept_bytes),
        )
        self._name = " or ".join(dict.fromkeys(each.program.name for each in recording.schedules))
        self._nbytes = sum(each.nbytes for each in recording.schedules)
        self._bound: dict[object, list[Callable[[Ticket], None]]] = {}

    def __call__(self, views: list[View]) -> None:
        """Queues the commands."""
        key = tuple([(view[0].buffer, view[1]) for view in views])
        if (calls := self._bound.get(key)) is None:
            if len(self._bound) >= _BINDINGS:
                self._bound.clear()
            slots = [*views, *self._fixed]
            self._bound[key] = calls = [self._call(command, slots) for command in self._commands]
        ticket = self._queue.ticket(self._name, [view[0].ticket for view in views[: self._given]])
        for view in views[self._given :]:
            view[0].ticket = ticket
        for call in calls:
            call(ticket)
        self._queue.launched(self._nbytes)

    def _call(self, command: Command, slots: Sequence[View]) -> Callable[[Ticket], None]:
        """The result holds buffers and no Allocation, which could then never return to the pool."""
        views = [View(slots[k].memory, slots[k].offset + at, size) for k, at, size in command.views]
        if isinstance(command.action, Clear):
            clear = partial(self._queue.clear, views[0].memory.buffer, *views[0][1:])
            return lambda _: clear()
        pipeline, uniforms, groups = command.action
        bindings = self._bind_group(pipeline, views)
        return partial(self._queue.dispatch, pipeline.handle, bindings, uniforms, groups)
