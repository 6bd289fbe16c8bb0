"""A case is one call of an op as bytes. Backends and references are both asked for its outcome."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

import vyre
from vyre.errors import VyreError
from vyre.ir import Program, Type, measure
from vyre.ir.types import Lanes
from vyre.lang.definition import Definition, Setting
from vyre.lang.programs import output_types
from vyre.lang.statements import input_type
from vyre_conform import witnesses
from vyre_conform.reference import Reference, Refused

Outcome = tuple[bytes, ...] | Refused


@dataclass(frozen=True)
class Case:
    """`settings` select the program, and `parameters` are those that it reads when it runs."""

    settings: Mapping[str, Setting]
    inputs: tuple[bytes, ...]
    parameters: Mapping[str, int] = field(default_factory=dict)

    def arrays(self, op: Definition) -> list[Lanes]:
        """The inputs in their types."""
        types = input_types(op, self.settings)
        return [np.frombuffer(data, t.dtype) for data, t in zip(self.inputs, types, strict=True)]

    def arguments(self, op: Definition) -> dict[str, Any]:
        """The op's parameters, as its function and its reference take them."""
        chosen = {p.name: self.settings[p.name] for p in op.parameters if p.kind != "value"}
        plain = {name: v.dtype if isinstance(v, Type) else v for name, v in chosen.items()}
        return plain | dict(self.parameters)

    def config(self, op: Definition, program: Program) -> vyre.DispatchConfig:
        """The run-time parameters, under the names that a program of the op gives them."""
        names = [param.name for param in program.parameters]
        values = [self.parameters[each.name] for each in op.parameters if each.kind == "value"]
        return vyre.DispatchConfig(dict(zip(names, values, strict=True)))

    def holding(self, arrays: Sequence[Lanes]) -> "Case":
        """The same call on other inputs."""
        return replace(self, inputs=tuple(array.tobytes() for array in arrays))


def input_types(op: Definition, settings: Mapping[str, Setting]) -> list[Type]:
    """The type of each input."""
    return [input_type(op, port.type, settings) for port in op.inputs]


def types_name(op: Definition, settings: Mapping[str, Setting]) -> str:
    """A choice of types, as goldens and certificates name it."""
    return "-".join(str(settings[variable]) for variable in op.types)


def specialisations(op: Definition, *, exhaustive: bool) -> list[dict[str, Setting]]:
    """Every combination of types and compile-time parameters, or each change of one default."""
    options = op.options()
    changes = [{}, *({name: choice} for name, choices in options.items() for choice in choices)]
    if exhaustive:
        changes = [dict(zip(options, each, strict=True)) for each in product(*options.values())]
    return list({tuple(each.items()): each for each in map(op.settle, changes)}.values())


def make_cases(
    op: Definition,
    reference: Reference | None,
    settings: Mapping[str, Setting],
    lengths: Sequence[int],
    seed: int,
) -> Iterator[Case]:
    """Seeded cases of each length, of boundary values and random ones; then their valid forms.

    An op that needs a run-time parameter gets each value that a default or an example gives it.
    """
    types = input_types(op, settings)
    for length, parameters in product(lengths, parameter_sets(op)):
        columns = witnesses.operands(types, length, op.boundary_values, seed + length)
        order = np.random.default_rng(seed).permutation(len(columns[0]))[:length]
        case = Case(settings, (), parameters).holding([column[order] for column in columns])
        yield case
        if reference and reference.valid:
            yield case.holding(reference.valid(*case.arrays(op), **case.arguments(op)))


def parameter_sets(op: Definition) -> list[dict[str, int]]:
    """The values of an op's run-time parameters that its defaults and its examples give."""
    defaults = {each.name: each.default for each in op.parameters if each.kind == "value"}
    found: list[dict[str, int]] = []
    for given in ({}, *(example.parameters for example in op.examples)):
        values = {name: given.get(name, default) for name, default in defaults.items()}
        numbers = {name: value for name, value in values.items() if isinstance(value, int)}
        if len(numbers) == len(values) and numbers not in found:
            found.append(numbers)
    if not found:
        problem = f"{op.key} needs parameters, and no example says what they might be"
        raise VyreError(problem, "add [[examples]] with parameters to its spec")
    return found


def output_sizes(
    program: Program, inputs: Sequence[bytes], config: vyre.DispatchConfig
) -> list[int]:
    """The bytes that a program declares for each of its outputs."""
    lengths = measure(program, [len(data) for data in inputs], config.parameters)
    return [lengths[each.name] * each.type.size for each in program.outputs]


def dispatch(backend: vyre.Backend, op: Definition, program: Program, case: Case) -> Outcome:
    """The outcome of a case on a backend, through nothing but its `dispatch`."""
    carries = [b""] * (len(program.inputs) - len(case.inputs))
    outputs = backend.dispatch(program, [*case.inputs, *carries], case.config(op, program))
    if program.failures and (mark := int(np.frombuffer(outputs[-1], np.uint32).max())):
        return Refused(Type.U32.max - mark)
    return tuple(bytes(output) for output in outputs[: len(op.outputs)])


def expect(op: Definition, reference: Reference, case: Case) -> Outcome:
    """The outcome of a case by the op's reference."""
    try:
        with np.errstate(all="ignore"):
            result = reference.compute(*case.arrays(op), **case.arguments(op))
        if isinstance(result, Refused):
            return result
        results = result if len(op.outputs) > 1 else (result,)
        pairs = zip(results, output_types(op, case.settings), strict=True)
        return tuple(
            each if isinstance(each, bytes) else np.asarray(each).astype(type.dtype).tobytes()
            for each, type in pairs
        )
    except Exception as error:
        problem = f"the reference of {op.key} fails: {error!r}"
        raise VyreError(problem, "make it return the op's results for any input") from error


def difference(op: Definition, case: Case, actual: Outcome, expected: Outcome) -> str:
    """Where two outcomes first differ, with the operands if the op is elementwise."""
    said = "".join(f", with {name} = {value}" for name, value in case.settings.items())
    if isinstance(actual, Refused) or isinstance(expected, Refused):
        got, wanted = (
            each if isinstance(each, Refused) else "a result" for each in (actual, expected)
        )
        return f"gives {got} instead of {wanted}{said}"
    for port, type, ours, theirs in zip(
        op.outputs, output_types(op, case.settings), actual, expected, strict=False
    ):
        if len(ours) != len(theirs):
            return f"gives {len(ours)} bytes of {port.name} instead of {len(theirs)}{said}"
        if ours != theirs:
            at = (
                int((np.frombuffer(ours, np.uint8) != np.frombuffer(theirs, np.uint8)).argmax())
                // type.size
            )
            got, wanted = (np.frombuffer(data, type.dtype)[at] for data in (ours, theirs))
            arrays = case.arrays(op)
            inputs = ", ".join(
                str(each[at]) if op.elementwise else f"{len(each)} elements" for each in arrays
            )
            return f"gives {got} instead of {wanted} at {port.name}[{at}], for ({inputs}){said}"
    return f"gives {len(actual)} outputs instead of {len(expected)}{said}"
