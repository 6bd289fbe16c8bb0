"""One launch of a step's program, on operands that each fit a binding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from vyre.backends.protocol import DispatchConfig, Limits, ResidentBackend, View
from vyre.errors import TooLarge, VyreError
from vyre.ir import Program, measure, reports
from vyre.plan.programs import own_program
from vyre.plan.steps import Step
from vyre.runtime.storage import (
    ALIGNMENT,
    Check,
    Data,
    Origin,
    Storage,
    aligned,
    pending,
    read_view,
)
from vyre.spec.definition import Definition

_SPARSE = 4
"""A result that fills less than one part in this of its buffer moves to a smaller one."""
_NEGLIGIBLE_BYTES = 4096


class Launch:
    """Queues a program. It raises TooLarge, before any work, if a buffer does not fit.

    If the program has only an estimate of a buffer's length, this waits to see whether that was
    enough, and if not runs it again.
    """

    def __init__(
        self,
        step: Step,
        backend: ResidentBackend,
        arrays: Mapping[str, Data],
        parameters: Mapping[str, int],
        origin: Origin,
    ) -> None:
        self._op, self._program, self._backend = step.op, step.program, backend
        program, inputs = step.program, None
        given = [arrays[buffer.name] for buffer in program.inputs if buffer.name in arrays]
        sizes = tuple([each.nbytes for each in given])
        self.checks = pending(c for each in given if isinstance(each, Storage) for c in each.checks)
        if step.estimated:
            rooms = step.rooms_within(backend.limits.binding_bytes, sizes, parameters)
            parameters = {**parameters, **rooms}
        while True:
            # The values of scalars size nothing, and would only crowd the cache.
            sizing = dict(parameters) | step.scalars_unset
            nbytes = output_bytes(program, sizes, sizing, backend.limits)
            inputs = inputs or [bindable(step.op, backend, each) for each in given]
            made = launched(backend, program, inputs, DispatchConfig(parameters), nbytes)
            self._views: dict[str, View] = {
                b.name: view for b, view in zip(program.outputs, made, strict=True)
            }
            self.reported: _Report = _Report(backend, program, self._views.get(reports.LENGTHS))
            own = [Check(backend, program, self._views, origin)] if program.failures else []
            if not step.estimated:
                break
            lengths = _lengths(program, sizes, tuple(sizing.items()), backend.limits.binding_bytes)
            wanted = reports.rooms_wanted(program, self.reported(), lengths)
            if not wanted or not wanted.keys() <= parameters.keys() or any(c.error() for c in own):
                break
            parameters = {**parameters, **wanted}
        self.checks += tuple(own)

    def output(self, name: str) -> Storage:
        """What the program left in one of its outputs."""
        view, backend = self._views[name], self._backend
        if name not in self._program.counted:
            return Storage(backend, [view], self.checks)
        op, reported, checks = self._op, self.reported, self.checks
        element = self._program.buffer[name].type.size

        def trimmed() -> list[View]:
            nbytes = reported()[name] * element
            if nbytes > view.nbytes and not any(check.error() for check in checks):
                problem = f"{op.id} reports a length for {name} that is past its capacity"
                raise VyreError(problem, "raise the capacity in its spec, or make it an estimate")
            used = view._replace(nbytes=min(nbytes, view.nbytes))
            sparse = view.nbytes > max(_SPARSE * nbytes, _NEGLIGIBLE_BYTES)
            return [_copied(op, backend, used) if sparse else used]

        return Storage(backend, trimmed, checks)


@dataclass(slots=True)
class _Report:
    """Called, it waits once for the lengths that a launch reports."""

    backend: ResidentBackend
    program: Program
    view: View | None
    lengths: dict[str, int] | None = None

    def __call__(self) -> dict[str, int]:
        if self.lengths is None:
            words = read_view(self.backend, self.view) if self.view else b""
            self.lengths = reports.lengths(self.program, words)
        return self.lengths


@lru_cache(4096)
def _lengths(
    program: Program, sizes: tuple[int, ...], parameters: tuple[tuple[str, int], ...], limit: int
) -> dict[str, int]:
    lengths = measure(program, sizes, dict(parameters))
    for buffer in program.buffers:
        if not buffer.role.local and (nbytes := lengths[buffer.name] * buffer.type.size) > limit:
            raise TooLarge(
                f"{buffer.name!r} of {program.name.partition('@')[0]} takes {nbytes:,} bytes, and "
                f"must fit in one binding, which holds {limit:,} on this backend",
                "pass less data at a time",
            )
    return lengths


def output_bytes(
    program: Program, sizes: tuple[int, ...], parameters: Mapping[str, int], limits: Limits
) -> tuple[int, ...]:
    """The size of each output, for inputs of these sizes, unless a buffer is TooLarge."""
    lengths = _lengths(program, sizes, tuple(parameters.items()), limits.binding_bytes)
    return tuple([lengths[each.name] * each.type.size for each in program.outputs])


def launched(
    backend: ResidentBackend,
    program: Program,
    inputs: Sequence[View],
    config: DispatchConfig,
    sizes: Sequence[int],
) -> list[View]:
    """Queues a program, and gives its outputs. The carries that it is not given are empty."""
    outputs = [View(backend.allocate(nbytes), 0, nbytes) for nbytes in sizes]
    if missing := program.inputs[len(inputs) :]:
        inputs = [*inputs, *[View(backend.allocate(0), 0, 0) for _ in missing]]
    backend.launch(program, inputs, outputs, config)
    return outputs


def bindable(op: Definition, backend: ResidentBackend, data: Data) -> View:
    """An operand that fits a binding as one view. Scattered pieces are copied together."""
    stored = data if isinstance(data, Storage) else Storage.of(backend, data)
    return _joined(op, backend, stored.pieces)


def _joined(op: Definition, backend: ResidentBackend, pieces: Sequence[View]) -> View:
    if len(pieces) > 1:
        half = len(pieces) // 2
        first, second = _joined(op, backend, pieces[:half]), _joined(op, backend, pieces[half:])
        return _join(op, backend, first, second)
    return _copied(op, backend, pieces[0]) if pieces[0].offset % ALIGNMENT else pieces[0]


def _copied(op: Definition, backend: ResidentBackend, view: View) -> View:
    return _join(op, backend, view, View(view.memory, 0, 0))


def _join(caller: Definition, backend: ResidentBackend, first: View, second: View) -> View:
    """Copying is an op too, which every catalog reaches."""
    program = own_program(caller.resolve("collection.join@1"), ())
    config = DispatchConfig({"skip": first.offset % ALIGNMENT})
    nbytes = first.nbytes + second.nbytes
    (joined,) = launched(backend, program, [aligned(first), second], config, [nbytes])
    return joined
