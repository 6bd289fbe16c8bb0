"""What the backends that compile programs share: they keep those, and their schedules."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from weakref import WeakValueDictionary

from vyre._version import __version__
from vyre.backends.protocol import DispatchConfig, View
from vyre.backends.schedules import Compiled, Schedule
from vyre.errors import VyreError
from vyre.ir import Program

_CACHED_PROGRAMS = 512


class CompilingBackend:
    """Compiles a program once, and works out the commands once for each size of its inputs."""

    version = __version__
    _kept_schedules: int | None = 512

    def __init__(self, compile: Callable[[Program], Compiled]) -> None:
        self._compile, self._alive = compile, WeakValueDictionary[Program, Compiled]()
        self._compiled = lru_cache(_CACHED_PROGRAMS)(self._found_or_compiled)
        self._schedule = lru_cache(self._kept_schedules)(partial(Schedule, self._compiled))

    def compiled(self, program: Program) -> Compiled:
        """Returns a program's pipelines. They are not compiled again while anything holds them."""
        return self._compiled(program)

    def _found_or_compiled(self, program: Program) -> Compiled:
        if (found := self._alive.get(program)) is None:
            self._alive[program] = found = self._compile(program)
        return found

    def _schedule_for(
        self,
        program: Program,
        inputs: Sequence[View],
        outputs: Sequence[View],
        config: DispatchConfig,
    ) -> Schedule:
        sizes = tuple([view.nbytes for view in inputs])
        schedule = self._schedule(program, sizes, tuple(config.parameters.items()))
        if [view.nbytes for view in outputs] != schedule.output_bytes:
            problem = f"the outputs of {program.name} take {schedule.output_bytes} bytes"
            raise VyreError(problem, "pass a view of that size for each")
        return schedule
