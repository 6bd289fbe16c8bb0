"""The host's part of a program: how long its buffers are, and which dispatches it makes."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from vyre.errors import TooLarge, VyreError
from vyre.ir import exact
from vyre.ir import nodes as n
from vyre.ir.types import Type

MAX_BUFFER_BYTES = 1 << 31
"""Kernels index with U32, and byte offsets must not wrap."""

SIZE_OPERATORS: dict[str, Callable[..., int]] = {
    **{name: meaning for name, meaning in exact.OPERATORS.items() if name not in ("xor", "shl")},
    "shr": lambda a, count: a >> (count & 31),
    "select": lambda condition, yes, no: yes if condition else no,
    "cast": int,
    "not": operator.not_,
}
"""The operators that a size may use. A size is exact, and never wraps."""

Sizer = Callable[[n.Expr, Mapping[str, int]], int]


def size(expr: n.Expr, values: Mapping[str, int]) -> int:
    """The value of a size, given the parameters and the buffers' lengths by name."""
    if isinstance(expr, n.Apply):
        if expr.op == "select":
            return size(expr.args[1 if size(expr.args[0], values) else 2], values)
        result = SIZE_OPERATORS[expr.op](*[size(arg, values) for arg in expr.args])
        return bool(result) if expr.type is Type.BOOL else result
    if isinstance(expr, n.Literal):
        return expr.value
    assert isinstance(expr, n.Length | n.Param)
    return values[expr.buffer if isinstance(expr, n.Length) else expr.name]


def measure(
    program: n.Program, input_bytes: Sequence[int], parameters: Mapping[str, int]
) -> dict[str, int]:
    """Checks a call, and gives each parameter's value and each buffer's length by name."""
    values = buffer_lengths(
        program, _parameters(program, parameters) | _inputs(program, input_bytes)
    )
    for buffer in program.buffers:
        if not 0 <= values[buffer.name] * buffer.type.size <= MAX_BUFFER_BYTES:
            error = VyreError if values[buffer.name] < 0 else TooLarge
            raise error(
                f"{program.name} would need {values[buffer.name]:,} elements in {buffer.name!r}, "
                f"and a buffer holds 0 to {MAX_BUFFER_BYTES:,} bytes",
                "check the parameters, or pass less data at a time",
            )
    check_requirements(program, values)
    return values


def buffer_lengths(program: n.Program, given: Mapping[str, int]) -> dict[str, int]:
    """Adds every buffer's length to the parameters and the inputs' lengths, and refuses nothing."""
    return dict(_buffer_lengths(program, tuple(given.items())))


@lru_cache(1024)
def _buffer_lengths(program: n.Program, given: tuple[tuple[str, int], ...]) -> dict[str, int]:
    """A plan that the data decide is made anew for each call, and mostly with the same sizes."""
    values = dict(given)
    for buffer in program.buffers:
        if buffer.length is not None:
            values[buffer.name] = size(buffer.length, values)
        else:
            values.setdefault(buffer.name, len(buffer.data) // buffer.type.size)
    return values


def check_requirements(program: n.Program, values: Mapping[str, int]) -> None:
    """Raises the error of the first requirement that these lengths and parameters break."""
    for requirement in program.requirements:
        if not size(requirement.condition, values):
            raise VyreError(requirement.failure.problem, requirement.failure.fix)


def _parameters(program: n.Program, given: Mapping[str, int]) -> dict[str, int]:
    wanted = [param.name for param in program.parameters]
    if given.keys() != set(wanted):
        raise VyreError(
            f"{program.name} takes the parameters {wanted}, not {list(given)}",
            "give exactly those in DispatchConfig.parameters",
        )
    for param in program.parameters:
        value = given[param.name]
        if not isinstance(value, int) or not param.type.min <= value <= param.type.max:
            raise VyreError(
                f"parameter {param.name!r} of {program.name} is {value!r}, not a {param.type}",
                f"pass an integer from {param.type.min} to {param.type.max}",
            )
    return dict(given)


def _inputs(program: n.Program, input_bytes: Sequence[int]) -> dict[str, int]:
    left_out = program.inputs[len(input_bytes) :]
    if len(input_bytes) > len(program.inputs) or any(b.role is n.Role.INPUT for b in left_out):
        raise VyreError(
            f"{program.name} was given {len(input_bytes)} inputs",
            "pass one for each of " + ", ".join(buffer.name for buffer in program.inputs),
        )
    lengths = {buffer.name: 0 for buffer in left_out}
    for buffer, nbytes in zip(program.inputs, input_bytes, strict=False):
        lengths[buffer.name], spare = divmod(nbytes, buffer.type.size)
        if spare:
            raise VyreError(
                f"input {buffer.name!r} of {program.name} has {nbytes} bytes",
                f"pass whole {buffer.type} elements, of {buffer.type.size} bytes each",
            )
    return lengths


def dispatches(
    program: n.Program,
    values: dict[str, int],
    raised: Callable[[str], bool],
    size_of: Sizer = size,
) -> Iterator[tuple[n.Pass, int] | n.Clear]:
    """The clearings and the passes, with their workgroup counts, in the order that they run.

    Keeps the counters of repeats up to date in `values`. `raised(flag)` says whether the first
    word of a buffer is nonzero, once everything yielded so far has run.
    """
    return _dispatches(program.steps, values, raised, size_of)


def _dispatches(
    steps: Iterable[n.Step], values: dict[str, int], raised: Callable[[str], bool], size_of: Sizer
) -> Iterator[tuple[n.Pass, int] | n.Clear]:
    for step in steps:
        match step:
            case n.Clear():
                yield step
            case n.Pass():
                groups = _checked(
                    size_of(step.groups, values), step.name, (1 << 32) // step.group_size
                )
                if groups:
                    yield step, groups
            case n.Repeat():
                times = _checked(size_of(step.times, values), step.counter)
                for number in range(times):
                    values[step.counter] = number
                    if step.flag:
                        yield n.Clear(step.flag)
                    yield from _dispatches(step.steps, values, raised, size_of)
                    if step.flag and number + 1 < times and not raised(step.flag):
                        break


def _checked(count: int, name: str, limit: int = 1 << 32) -> int:
    if not 0 <= count < limit:
        raise VyreError(
            f"{name!r} would run {count:,} times, and the range is 0 to {limit - 1:,}",
            "check the parameters, or pass less data at a time",
        )
    return count
