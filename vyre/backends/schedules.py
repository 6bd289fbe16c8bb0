"""The commands of a launch, computed once for each set of input sizes and parameters."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, Protocol

from vyre.backends.protocol import DispatchConfig, Limits
from vyre.ir import Clear, Expr, Program, Repeat, Role, dispatches, measure, tree
from vyre.ir.needs import needs_of
from vyre.ir.passes.packing import packed, packs_for
from vyre.ir.schedule import size
from vyre.ir.sealed import outline_of
from vyre.ir.validator import require_valid

_LONGEST = 1024
"""The most commands that a schedule stores. A longer list is generated again for each launch."""
_needs_of, _packed = lru_cache(64)(needs_of), lru_cache(64)(packed)


class Compiled(Protocol):
    """A program, ready for one device."""

    def command(self, name: str, values: Mapping[str, int], groups: int) -> Any:
        """Returns the command that runs a pass, given the parameters and the buffers' lengths.

        Only its buffers remain to be bound, and its `buffers` are their names.
        """


class Schedule:
    """The buffers and commands of a launch.

    `fixed` lists the commands, and is None if they are too many or depend on the data.
    """

    def __init__(
        self,
        compile: Callable[[Program], Compiled],
        program: Program,
        input_bytes: tuple[int, ...],
        parameters: tuple[tuple[str, int], ...],
    ) -> None:
        self._compiled, program = compile(program), outline_of(program)
        self.program = program
        self._values = measure(program, input_bytes, dict(parameters))
        repeats = [each for each in tree.all_steps(program.steps) if isinstance(each, Repeat)]
        self._counters, self._known = [each.counter for each in repeats], dict[object, Any]()
        self._counts: dict[object, int] = {}
        flagged = any(each.flag for each in repeats)
        found = [] if flagged else list(islice(self.commands(bool), _LONGEST + 1))
        self.fixed = None if flagged or len(found) > _LONGEST else found
        used = program.buffer if self.fixed is None else {x for c in found for x in buffers_of(c)}
        self.sizes = sizes = {b.name: self._values[b.name] * b.type.size for b in program.buffers}
        """The bytes of each buffer."""
        self.given = [each.name for each in (*program.inputs[: len(input_bytes)], *program.outputs)]
        """The buffers of the caller's views, in order."""
        self.output_bytes = [sizes[each.name] for each in program.outputs]
        self.own = [
            (each, sizes[each.name])
            for each in program.buffers
            if each.name in used and each.name not in self.given and not each.role.local
        ]
        """The other buffers that it binds, with their sizes."""
        self.nbytes = sum(sizes[name] for name in self.given) + sum(each for _, each in self.own)

    def commands(self, raised: Callable[[str], bool]) -> Iterator[Any]:
        """Yields the commands. `raised(flag)` must wait for those so far, and return the flag."""
        compiled, values = self._compiled, dict(self._values)
        for each in self.program.buffers:
            if each.clear and each.role in (Role.OUTPUT, Role.SCRATCH) and values[each.name]:
                yield Clear(each.name)
        for step in dispatches(self.program, values, raised, self._count):
            if isinstance(step, Clear):
                yield step
                continue
            key = step[0].name, *map(values.get, self._counters)
            command = self._known.get(key) or compiled.command(step[0].name, values, step[1])
            if len(self._known) < _LONGEST:
                self._known[key] = command
            yield command

    def _count(self, expr: Expr, values: Mapping[str, int]) -> int:
        """Returns a pass's workgroups or a repeat's rounds, which only the counters can change."""
        key = id(expr), *map(values.get, self._counters)
        if (count := self._counts.get(key)) is None:
            count = size(expr, values)
            if len(self._counts) < _LONGEST:
                self._counts[key] = count
        return count


def output_sizes(program: Program, inputs: Sequence[bytes], config: DispatchConfig) -> list[int]:
    """Checks a call, and returns the size in bytes of each of its outputs."""
    lengths = measure(program, [memoryview(data).nbytes for data in inputs], config.parameters)
    return [lengths[each.name] * each.type.size for each in program.outputs]


def bindable(
    program: Program, inputs: Sequence[bytes], config: DispatchConfig, limits: Limits
) -> Program:
    """Returns a program with the packs that the planner would give it for this call."""
    if len(require_valid(program).buffers) <= limits.buffers:
        return program
    lengths = measure(program, [memoryview(data).nbytes for data in inputs], config.parameters)
    sizes = {each.name: lengths[each.name] * each.type.size for each in program.buffers}
    packs = packs_for(_needs_of(program), sizes, limits.buffers, limits.binding_bytes)
    return _packed(program, packs, limits.buffers) if packs else program


def buffers_of(command: Any) -> tuple[str, ...]:
    """Returns the names of the buffers that a command may touch."""
    return (command.buffer,) if isinstance(command, Clear) else command.buffers
