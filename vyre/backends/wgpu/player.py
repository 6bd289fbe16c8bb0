"""Plays a recording, with the bind groups that it last had for the same buffers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from vyre.backends.protocol import View
from vyre.backends.recording import Command, Recording
from vyre.backends.schedules import Compiled
from vyre.backends.wgpu.pipelines import Pipeline
from vyre.backends.wgpu.queue import Queue, Ticket, padded
from vyre.ir import Clear, Type
from vyre.ir import nodes as n
from vyre.ir.operators import ceil_div, u32

_BINDINGS = 8
"""The most sets of buffers that a recording remembers. Its results mostly take turns in two."""
_MOST_CLEARED, _CLEARERS = 1 << 20, 256
_COUNT, _ZERO = n.Param("count", Type.U32), n.Store("words", n.Id("global_id"), u32(0), Type.U32)
_CLEARING = n.Program(
    "clearing",
    (n.Buffer("words", Type.U32, n.Role.OUTPUT, _COUNT, clear=False),),
    (n.Pass("clear", _CLEARERS, ceil_div(_COUNT, u32(_CLEARERS)), (_ZERO,)),),
    (_COUNT,),
)
"""wgpu's own clearing ends the compute pass, which costs the host as much as ten dispatches."""


class Player:
    """`bind_group` returns that of a pipeline for some views."""

    def __init__(
        self,
        queue: Queue,
        bind_group: Callable[[Pipeline, Sequence[View]], Any],
        compiled: Callable[[n.Program], Compiled],
        recording: Recording,
        fixed: Sequence[View],
    ) -> None:
        self._queue, self._bind_group, self._fixed = queue, bind_group, fixed
        self._compiled, self._commands = compiled, recording.commands
        self._given = recording.variable - len(recording.kept_bytes)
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
        if isinstance(action := command.action, Clear):
            memory, offset, nbytes = views[0]
            if not 0 < nbytes <= _MOST_CLEARED:
                clear = partial(self._queue.clear, memory.buffer, offset, nbytes)
                return lambda _: clear()
            words = padded(nbytes) // 4
            groups = -(-words // _CLEARERS)
            action = self._compiled(_CLEARING).command("clear", {"words": words}, groups)
        pipeline, uniforms, groups = action
        bindings = self._bind_group(pipeline, views)
        return partial(self._queue.dispatch, pipeline.handle, bindings, uniforms, groups)
