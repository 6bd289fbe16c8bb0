"""Running a step on operands that are past one binding, a window at a time."""

from collections.abc import Iterator, Mapping
from itertools import accumulate

from vyre.backends.protocol import ResidentBackend
from vyre.errors import TooLarge
from vyre.plan.steps import Step
from vyre.runtime.launch import Launch, bindable
from vyre.runtime.storage import ALIGNMENT, Data, Origin, Storage
from vyre.spec.definition import MORE

_LEAST_PROGRESS = 16
"""A window must take more than one part in this of its elements."""


def windows(
    step: Step,
    backend: ResidentBackend,
    arrays: Mapping[str, Data],
    parameters: Mapping[str, int],
    record: int | None,
) -> Iterator[Launch]:
    """The launches, in order. A window halves until all that its program needs fits too."""
    program, limit = step.program, backend.limits.binding_bytes
    sizes = {name: program.buffer[name].type.size for name in arrays if name in step.split}
    # A chain of broadcast operands has no input to cut, only a number of elements.
    totals = {name: arrays[name].nbytes // size for name, size in sizes.items()} or {"": step.count}
    whole = {name: _resident(step, backend, arrays[name]) for name in arrays.keys() - sizes.keys()}
    stride = limit // max(program.buffer[name].type.size for name in step.split)
    starts = dict.fromkeys(totals, 0)
    streams = not sizes.keys().isdisjoint(program.counted)
    while True:
        # Stopping where a piece does saves a copy. An op that leaves elements needs full windows.
        stops = {} if streams else sizes
        edges = (_to_edge(arrays[name], starts[name] * s) // s for name, s in stops.items())
        length = min([stride, *filter(None, edges)])
        ends = {name: min(starts[name] + length, total) for name, total in totals.items()}
        cut = {name: arrays[name][starts[name] * s : ends[name] * s] for name, s in sizes.items()}
        position = step.position(min(starts.values()), min(ends.values()))
        if MORE in parameters:
            position[MORE] = ends != totals
        try:
            launch = Launch(
                step, backend, whole | cut, {**parameters, **position}, Origin(starts, record)
            )
        except TooLarge:
            if (stride := stride // 2 // ALIGNMENT * ALIGNMENT) == 0:
                raise
            continue
        yield launch
        if ends == totals:
            return
        left = launch.reported() if streams else {}
        following = {name: max(end - left.get(name, 0), starts[name]) for name, end in ends.items()}
        if sum(following.values()) - sum(starts.values()) <= length // _LEAST_PROGRESS:
            launch.output(program.outputs[0].name).settle()
            problem = f"{step.op.id} needs nearly all that a binding holds, or more, at once"
            raise TooLarge(problem, "use smaller parameters")
        starts = following
        for name, source in step.carry.items():
            whole[name] = Storage(backend, launch.output(source).pieces)


def _resident(step: Step, backend: ResidentBackend, data: Data) -> Data:
    """An operand that every window reads is uploaded once. One too large is refused later."""
    if data.nbytes > backend.limits.binding_bytes:
        return data
    checks = data.checks if isinstance(data, Storage) else ()
    return Storage(backend, [bindable(step.op, backend, data)], checks)


def _to_edge(data: Data, start: int) -> int:
    """The bytes from `start` to the end of its piece, or 0 if there is none."""
    ends = accumulate(piece.nbytes for piece in data.pieces) if isinstance(data, Storage) else ()
    return next((end - start for end in ends if end > start), 0)
