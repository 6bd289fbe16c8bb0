"""What one launch records, worked out once for its lengths and parameters."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from vyre.backends.wgpu.pipelines import Compiled, Pipeline
from vyre.ir import Clear, Program, Repeat, Role, dispatches, measure, tree

_LONGEST = 256
"""A longer list of commands is not worth its memory."""


class Dispatch(NamedTuple):
    """One pass, with all that it needs but its buffers."""

    pipeline: Pipeline
    uniforms: bytes
    groups: int


class Schedule:
    """`nbytes` has the size of each buffer that a launch returns, or binds and is not given."""

    def __init__(
        self,
        compiled: Compiled,
        program: Program,
        input_bytes: tuple[int, ...],
        parameters: tuple[tuple[str, int], ...],
    ) -> None:
        self._compiled, self._program = compiled, program
        self._values = measure(program, input_bytes, dict(parameters))
        self._fixed: list[Dispatch | Clear] | None = None
        used: Iterable[str] = program.buffer
        if not any(
            isinstance(each, Repeat) and each.flag for each in tree.all_steps(program.steps)
        ):
            found = list(islice(self.commands(bool), _LONGEST + 1))
            if len(found) <= _LONGEST:
                self._fixed = found
                used = {name for each in found for name in _buffers(each)}
        given = {each.name for each in program.inputs[: len(input_bytes)]}
        self.nbytes = {
            name: self._values[name] * each.type.size
            for name, each in program.buffer.items()
            if each.role is Role.OUTPUT
            or (name in used and name not in given and not each.role.local)
        }

    def commands(self, raised: Callable[[str], bool]) -> Iterable[Dispatch | Clear]:
        """`raised(flag)` waits for the commands so far, and says whether a flag is set."""
        return self._worked_out(raised) if self._fixed is None else self._fixed

    def _worked_out(self, raised: Callable[[str], bool]) -> Iterator[Dispatch | Clear]:
        compiled, values = self._compiled, dict(self._values)
        for each in self._program.buffers:
            if each.clear and each.role in (Role.OUTPUT, Role.SCRATCH) and values[each.name]:
                yield Clear(each.name)
        for step in dispatches(self._program.steps, values, raised):
            if isinstance(step, Clear):
                yield step
            else:
                yield Dispatch(compiled.pipeline(step[0].name), compiled.uniforms(values), step[1])


def _buffers(command: Dispatch | Clear) -> list[str]:
    if isinstance(command, Clear):
        return [command.buffer]
    return [cells.buffer.name for cells in command.pipeline.storage]
