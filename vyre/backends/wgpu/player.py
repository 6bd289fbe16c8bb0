"""Plays a recording, with the bind groups that it last had for the same buffers."""

from collections.abc import Callable, Sequence
from typing import Any

from vyre.backends.protocol import View
from vyre.backends.recording import Command, Recording
from vyre.backends.schedules import Compiled
from vyre.backends.wgpu.pipelines import Dispatch, Pipeline
from vyre.backends.wgpu.queue import Queue, padded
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
    """Queues one recording's commands. `bind_group` returns that of a pipeline for some views."""

    def __init__(
        self,
        queue: Queue,
        bind_group: Callable[[Pipeline, Sequence[View]], Any],
        compiled: Callable[[n.Program], Compiled],
        recording: Recording,
        fixed: Sequence[View],
    ) -> None:
        self._queue, self._bind_group, self._fixed = queue, bind_group, fixed
        self._commands = recording.commands
        self._actions = [_action(each, compiled) for each in recording.commands]
        self._given = recording.variable - len(recording.kept_bytes)
        self._name, self._nbytes = recording.name, recording.nbytes
        self._bound: dict[object, list[Any]] = {}

    def play(self, views: list[View]) -> None:
        """Queues the commands."""
        places: list[object] = []
        sources, queue = [], self._queue
        for view in views:
            memory = view[0]
            places += memory.buffer, view[1]
            sources.append(memory.ticket)
        if (bound := self._bound.get(key := tuple(places))) is None:
            if len(self._bound) >= _BINDINGS:
                self._bound.clear()
            self._bound[key] = bound = self._bindings([*views, *self._fixed])
        ticket = queue.ticket(self._name, sources[: self._given])
        for view in views[self._given :]:
            view[0].ticket = ticket
        for k, action in enumerate(self._actions):
            if action:
                queue.dispatch(action, bound[k], ticket)
            else:
                queue.clear(*bound[k])
        queue.launched(self._nbytes)

    def _bindings(self, slots: Sequence[View]) -> list[Any]:
        """Returns each dispatch's bind group, and the range of each of wgpu's own clearings.

        They hold buffers and no Allocation, which could then never return to the pool.
        """
        bound = []
        for action, (_, places) in zip(self._actions, self._commands, strict=True):
            views = [View(slots[k].memory, slots[k].offset + at, size) for k, at, size in places]
            if action:
                bound.append(self._bind_group(action.pipeline, views))
            else:
                bound.append((views[0].memory.buffer, *views[0][1:]))
        return bound


def _action(command: Command, compiled: Callable[[n.Program], Compiled]) -> Dispatch | None:
    """Returns a command's dispatch, or None if it is left to wgpu's own clearing."""
    action: Dispatch | Clear = command.action
    if not isinstance(action, Clear):
        return action
    if (nbytes := command.views[0].nbytes) > _MOST_CLEARED:
        return None
    words = padded(nbytes) // 4
    clearing: Dispatch = compiled(_CLEARING).command(
        "clear", {"words": words}, -(-words // _CLEARERS)
    )
    return clearing
