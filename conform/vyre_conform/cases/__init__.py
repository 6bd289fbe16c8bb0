"""Test cases. A case is one call of an op as bytes, which a backend or a reference can run."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

import vyre
from vyre.backends.hosted import Hosted
from vyre.backends.reference import ReferenceBackend
from vyre.backends.schedules import output_sizes
from vyre.calls.calling import queue
from vyre.calls.parameters import read_parameters
from vyre.errors import VyreError
from vyre.frontend.settings import output_types, refusal
from vyre.ir import Program, Type, measure, reports
from vyre.ir.passes.debugging import without_debugging
from vyre.ir.types import REALS, Lanes
from vyre.plan.programs import own_program
from vyre.spec import layouts
from vyre.spec.definition import BATCHED, Definition, Setting
from vyre.spec.formula_functions import Shape
from vyre_conform.cases import batches, witnesses
from vyre_conform.cases.domains import as_operands
from vyre_conform.reference import Reference, Refused

Outcome = tuple[bytes, ...] | Refused
_BOTH_FORMS = 2000
"""Below this length, an op with a layout gets random elements as well as valid ones."""
WINDOW_BYTES = 32 << 10
CUTS = 6
"""At how many places the data of a batch are usually cut into records."""


@dataclass(frozen=True)
class Case:
    """`settings` select the program, and `parameters` are those that it reads when it runs."""

    settings: Mapping[str, Setting]
    inputs: tuple[bytes, ...]
    parameters: Mapping[str, Any] = field(default_factory=dict)
    shapes: tuple[Shape, ...] = ()
    """The shapes of the inputs, for an op with a layout."""

    @property
    def nbytes(self) -> int:
        """The size of its inputs."""
        return sum(map(len, self.inputs))

    def arrays(self, op: Definition) -> list[Lanes]:
        """Returns the inputs as arrays of their types and shapes."""
        types = input_types(op, self.settings)
        flat = [np.frombuffer(data, t.dtype) for data, t in zip(self.inputs, types, strict=True)]
        return [*map(np.reshape, flat, self.shapes)] if self.shapes else flat

    def arguments(self, op: Definition) -> dict[str, Any]:
        """Returns the op's parameters, as its function takes them."""
        chosen = {p.name: self.settings[p.name] for p in op.parameters if p.selects}
        plain = {name: v.dtype if isinstance(v, Type) else v for name, v in chosen.items()}
        return plain | dict(self.parameters)

    def result_shapes(self, op: Definition) -> dict[str, Shape]:
        """Returns the shapes of the results, according to the op's layout."""
        return layouts.result_shapes(op, read_parameters(op, self.arguments(op))[1], self.shapes)

    def operands(self, op: Definition) -> list[bytes]:
        """Returns the inputs as the op's program takes them, broadcast as the runtime would."""
        if not (op.shaped and op.elementwise):
            return list(self.inputs)
        (array,), (shape,) = self.arrays(op), self.result_shapes(op).values()
        whole = array if array.size == math.prod(shape) else np.broadcast_to(array, shape)
        return [whole.tobytes()]

    def buffers(self, op: Definition, program: Program) -> list[bytes]:
        """Returns the operands, followed by an empty buffer for each of the program's carries."""
        return [*self.operands(op), *[b""] * (len(program.inputs) - len(self.inputs))]

    def config(self, op: Definition, program: Program) -> vyre.DispatchConfig:
        """Returns the run-time parameters. Those for windows and for estimated lengths are zero."""
        zeros, given = {p.name: 0 for p in program.parameters}, self.arguments(op)
        arguments = read_parameters(op, given)[1]
        return vyre.DispatchConfig(zeros | layouts.values(op, arguments, self.shapes, zeros))

    def holding(self, arrays: Sequence[Lanes]) -> "Case":
        """Returns the same call with other inputs."""
        return replace(self, inputs=tuple(array.tobytes() for array in arrays))


def input_types(op: Definition, settings: Mapping[str, Setting]) -> list[Type]:
    """Returns the type of each input."""
    return [op.input_type(port, settings) for port in op.inputs_for(settings)]


def program_of(op: Definition, settings: Mapping[str, Setting]) -> Program:
    """Returns the op's portable program. The settings must be complete."""
    return own_program(op, tuple(sorted(settings.items())))


def is_map(op: Definition) -> bool:
    """Returns whether the op is a plain function of scalars, with no passes and no layout."""
    return op.elementwise and not op.shaped


def types_name(op: Definition, settings: Mapping[str, Setting]) -> str:
    """Returns the name of a choice of types, as goldens and certificates write it."""
    return "-".join(str(settings[variable]) for variable in op.types)


def specialisations(op: Definition, *, exhaustive: bool) -> list[dict[str, Setting]]:
    """Returns every valid combination of types and compile-time parameters.

    Unless it is `exhaustive`, the defaults come first, and then one setting changes at a time.
    """
    options = op.options()
    changes = [{}, *({name: choice} for name, choices in options.items() for choice in choices)]
    if exhaustive:
        changes = [dict(zip(options, each, strict=True)) for each in product(*options.values())]
    different = {tuple(sorted(each.items())): each for each in map(op.settle, changes)}
    return [each for each in different.values() if not refusal(op, each)]


def covering_settings(op: Definition, limit: int = 0) -> list[dict[str, Setting]]:
    """Returns all of an op's settings if there are at most `limit`, and otherwise a selection.

    The selection changes one setting at a time. It adds a combination for each type or choice that
    a restriction rules out beside the defaults.
    """
    everywhere = specialisations(op, exhaustive=True)
    if len(everywhere) <= limit:
        return everywhere
    chosen = specialisations(op, exhaustive=False)
    reached = {item for each in chosen for item in each.items()}
    for each in everywhere:
        if not reached.issuperset(each.items()):
            chosen.append(each)
            reached.update(each.items())
    return chosen


def make_cases(
    op: Definition,
    reference: Reference | None,
    settings: Mapping[str, Setting],
    lengths: Sequence[int],
    seed: int,
    parameters: Sequence[Mapping[str, int]] = (),
) -> Iterator[Case]:
    """Yields seeded cases of each length: random ones, valid ones, and corrupted ones.

    A run-time parameter takes each value that its default or an example gives it, and then those in
    `parameters`. A case whose lengths break the op's requirements is left out, since it would never
    reach a backend.
    """
    if op.shaped:
        yield from _shaped_cases(op, reference, settings, lengths, seed)
        return
    types, sets = input_types(op, settings), parameter_sets(op)
    sets += [sets[0] | dict(each) for each in parameters]
    if not op.inputs:
        yield from (Case(settings, (), values) for values in sets)
        return
    for wanted, values in product(lengths, sets):
        is_repaired = bool(reference and reference.valid)
        length = wanted if is_repaired else accepted_length(op, Case(settings, (), values), wanted)
        columns = witnesses.operands(types, length, op.boundary_values, seed + length)
        order = np.random.default_rng(seed).permutation(len(columns[0]))[:length]
        case, rng = Case(settings, (), values), np.random.default_rng(seed + length)
        yield from flat_cases(op, reference, case, [column[order] for column in columns], rng)


def flat_cases(
    op: Definition,
    reference: Reference | None,
    case: Case,
    columns: Sequence[Lanes],
    rng: np.random.Generator,
    cuts: int = CUTS,
) -> Iterator[Case]:
    """Yields a call with these inputs, with valid ones made from them, and with corrupted ones."""
    settings, columns = case.settings, as_operands(op, columns)
    records = batches.cut(op, columns, rng, cuts) if settings.get(BATCHED) else [columns]
    forms = [[_with_one_value(op, record) for record in records]]
    if reference and reference.valid:
        named = for_one_record(op, case.arguments(op))
        valid = [reference.valid(*record, **named) for record in forms[0]]
        if any(valid):
            forms.append([typed(each, input_types(op, settings)) for each in valid if each])
    if op.requirements and not _is_accepted(op, case.holding(forms[0][0])):
        del forms[0]
    for form in forms:
        is_batch = settings.get(BATCHED)
        arrays = (
            batches.joined(op, form, columns[0][: len(columns[0]) % 5]) if is_batch else form[0]
        )
        yield case.holding(arrays)
    if forms and any(map(len, columns)):
        yield from map(case.holding, _damaged(op, arrays, rng))


def _shaped_cases(
    op: Definition,
    reference: Reference | None,
    settings: Mapping[str, Setting],
    lengths: Sequence[int],
    seed: int,
) -> Iterator[Case]:
    """Yields cases in the shapes that the reference proposes, or else in those of the examples."""
    types = input_types(op, settings)
    calls = reference.calls if reference else None
    known = [([x or () for x in each.shapes], dict(each.parameters)) for each in op.examples]
    for length in lengths if calls else lengths[:1]:
        rng = np.random.default_rng(seed + length)
        for shapes, given in calls(length, rng) if calls else known:
            case = Case(settings, (), complete_parameters(op, given), tuple(map(tuple, shapes)))
            arrays = [_filled(op, *each, rng) for each in zip(types, shapes, strict=True)]
            yield from shaped_cases(op, reference, case, arrays, rng, both=length < _BOTH_FORMS)


def shaped_cases(
    op: Definition,
    reference: Reference | None,
    case: Case,
    arrays: Sequence[Lanes],
    rng: np.random.Generator,
    *,
    both: bool = True,
) -> Iterator[Case]:
    """Yields a call with valid inputs made from these, and with corrupted ones.

    With `both`, an op that refuses no elements also gets the inputs as they are.
    """
    if reference and reference.valid and (valid := reference.valid(*arrays, **case.arguments(op))):
        if both and not op.errors:
            yield case.holding(as_operands(op, arrays))
        arrays = [*map(np.reshape, typed(valid, input_types(op, case.settings)), case.shapes)]
    yield case.holding(as_operands(op, arrays))
    for damaged in _damaged(op, [each.ravel() for each in arrays], rng):
        yield case.holding(as_operands(op, damaged))


def _filled(op: Definition, type: Type, shape: Shape, rng: np.random.Generator) -> Lanes:
    size = math.prod(shape)
    edges = rng.permutation(witnesses.boundaries(type, op.boundary_values))[: size // 8]
    values = np.concatenate([edges, witnesses.random(type, size - len(edges), rng)])
    return rng.permutation(values).reshape(shape)


def complete_parameters(op: Definition, given: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a value for each run-time parameter, in the form that a reference takes."""
    named = {each.name: each.choices[0] for each in op.parameters if each.kind == "type"}
    read = dict(read_parameters(op, named | dict(given))[1])
    floats = {each.name: Type(str(each.type)) for each in op.parameters if each.type in REALS}
    return read | {name: type.number(read[name]) for name, type in floats.items()}


def _is_accepted(op: Definition, case: Case) -> bool:
    if case.settings.get(BATCHED):
        return True
    program = program_of(op, case.settings)
    try:
        output_sizes(program, case.buffers(op, program), case.config(op, program))
    except VyreError as error:
        return all(error.problem != each.failure.problem for each in program.requirements)
    return True


def accepted_length(op: Definition, case: Case, wanted: int) -> int:
    """Returns the first length from `wanted` on that the op's requirements allow, if any near."""

    def meets(length: int) -> bool:
        zeros = [np.zeros(length, type.dtype) for type in input_types(op, case.settings)]
        return _is_accepted(op, case.holding(_with_one_value(op, zeros)))

    near = range(wanted, wanted + 256 * bool(op.requirements and not op.elementwise))
    return next(filter(meets, near), wanted)


def _with_one_value(op: Definition, record: Sequence[Lanes]) -> list[Lanes]:
    pairs = zip(op.required_inputs, record, strict=False)
    return [np.resize(array, 1) if port.per_record else array for port, array in pairs]


def typed(arrays: Sequence[Any], types: Sequence[Type]) -> list[Lanes]:
    """Converts what a reference returned to flat arrays of these types."""
    return [
        np.frombuffer(each, type.dtype)
        if isinstance(each, bytes)
        else np.ravel(each).astype(type.dtype)
        for each, type in zip(arrays, types, strict=False)
    ]


def _damaged(
    op: Definition, arrays: Sequence[Lanes], rng: np.random.Generator
) -> Iterator[list[Lanes]]:
    """Yields the inputs with one element corrupted, for each input that an error can refer to."""
    blamed = {each.of for each in op.errors.values()}
    for k, (port, array) in enumerate(zip(op.inputs, arrays, strict=False)):
        if len(array) and (port.name in blamed or (None in blamed and not port.cuts)):
            flipped = rng.integers(len(array)) * array.itemsize
            changed = array.copy()
            changed.view(np.uint8)[flipped] ^= rng.integers(1, 256, dtype=np.uint8)
            yield [*arrays[:k], changed, *arrays[k + 1 :]]


def for_one_record(op: Definition, named: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the parameters that a reference takes. The harness does the masking itself."""
    masks = any(port.masks for port in op.outputs)
    return {name: value for name, value in named.items() if not (masks and name == "errors")}


def parameter_sets(op: Definition) -> list[dict[str, Any]]:
    """Returns the values that the defaults and the examples give an op's run-time parameters."""
    defaults = {each.name: each.default for each in op.parameters if each.kind == "value"}
    found: list[dict[str, Any]] = []
    for given in ({}, *(example.parameters for example in op.examples)):
        values = {name: given.get(name, default) for name, default in defaults.items()}
        numbers = {name: value for name, value in values.items() if isinstance(value, int | float)}
        if len(numbers) == len(values) and numbers not in found:
            found.append(numbers)
    if not found:
        problem = f"{op.key} needs parameters, and no example says what they might be"
        raise VyreError(problem, "add [[examples]] with parameters to its spec")
    return found


def dispatch_with_room(
    backend: vyre.Backend, program: Program, inputs: Sequence[bytes], config: vyre.DispatchConfig
) -> tuple[vyre.DispatchConfig, dict[str, bytes]]:
    """Dispatches until every estimated buffer is large enough. Returns the config and outputs."""
    for _ in range(len(program.counted) + 1):
        named = reports.meaningful(program, backend.dispatch(program, inputs, config))
        if reports.LENGTHS not in named:
            break
        given = measure(program, [len(data) for data in inputs], config.parameters)
        wanted = reports.rooms_wanted(
            program, reports.lengths(program, named[reports.LENGTHS]), given
        )
        if not wanted or not wanted.keys() <= config.parameters.keys():
            break
        config = vyre.DispatchConfig({**config.parameters, **wanted})
    return config, named


def dispatch(backend: vyre.Backend, op: Definition, program: Program, case: Case) -> Outcome:
    """Returns the outcome of a case on a backend, using only the backend's `dispatch`."""
    _, named = dispatch_with_room(
        backend, program, case.buffers(op, program), case.config(op, program)
    )
    if found := reports.first_failure(program, named.get(reports.FAILURES, b"")):
        failure, position = found
        if not failure.record:
            return Refused(position)
        offset = int.from_bytes(named[reports.FAILURE_OFFSETS][8 * position :][:8], "little")
        return Refused(offset, position if case.settings.get(BATCHED) else None)
    return tuple(named[port.name] for port in op.outputs_for(case.settings) if port.name in named)


def with_small_bindings(backend: vyre.Backend) -> Hosted:
    """Returns the backend with bindings so small that modest inputs need several windows."""
    narrow = Hosted(backend)
    narrow.limits = replace(narrow.limits, binding_bytes=WINDOW_BYTES)
    return narrow


def call(
    op: Definition, arrays: Sequence[Lanes], named: Mapping[str, Any]
) -> list[Lanes] | Refused:
    """Returns the results of calling an op through the runtime, on the current backend."""
    given = {port.name: array for port, array in zip(op.inputs, arrays, strict=False)}
    try:
        return [result.numpy() for result in queue(op, (), {**named, **given})]
    except vyre.DataError as error:
        return Refused(error.offset, error.record)


def expect(op: Definition, reference: Reference, case: Case) -> Outcome:
    """Returns the outcome of a case according to the op's reference."""
    ports, types = op.outputs_for(case.settings), output_types(op, case.settings)
    plain = [type for port, type in zip(ports, types, strict=True) if not (port.cuts or port.masks)]
    named = for_one_record(op, case.arguments(op))

    def compute(arrays: Sequence[Lanes], earlier: bytes = b"") -> list[Lanes] | Refused:
        history = {"earlier": earlier} if reference.takes_earlier else {}
        result = reference.compute(*arrays, **named, **history)
        if isinstance(result, Refused):
            return result
        if len(results := result if len(plain) > 1 else (result,)) != len(plain):
            raise ValueError(f"{len(results)} results")
        for port, each in zip(ports, results, strict=False):
            if port.shape:
                _require_shape(np.shape(each), case.result_shapes(op)[port.name])
        return typed(results, plain)

    try:
        with np.errstate(all="ignore"):
            arrays, outside = case.arrays(op), plain[0].lanes(reference.outside).tobytes()
            if op.offsets:
                found = batches.expected(op, case.settings, arrays, compute, outside)
            else:
                found = compute(arrays)
        if isinstance(found, Refused):
            return found
        if reference.near:
            found = [_pinned(op, reference.near, case, found[0])]
        return tuple(each.tobytes() for each in typed(found, types))
    except Exception as error:
        problem = f"the reference of {op.key} fails: {error!r}"
        raise VyreError(problem, "make it return the op's results for any input") from error


def _pinned(op: Definition, near: Callable[..., Lanes], case: Case, exact: Lanes) -> Lanes:
    """Returns the interpreter's result wherever it is near the exact one, and elsewhere that.

    So every backend must give the same bits, and those must be within the op's bound.
    """
    program = without_debugging(program_of(op, case.settings))
    (data,) = ReferenceBackend().dispatch(program, case.inputs, case.config(op, program))
    own = np.frombuffer(data, exact.dtype)
    with np.errstate(all="ignore"):
        return np.where(near(own, exact, *case.arrays(op)), own, exact)


def _require_shape(actual: Shape, declared: Shape) -> None:
    extents = zip(actual, declared, strict=False)
    if len(actual) != len(declared) or any(d not in (a, layouts.UNKNOWN) for a, d in extents):
        raise ValueError(f"the shape {actual}, where the spec gives {declared}")
