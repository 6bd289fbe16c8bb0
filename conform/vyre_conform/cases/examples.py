"""A spec's examples, which are the only independent answers for an op with no reference."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import vyre
from vyre.calls.calling import queue
from vyre.ir import Type
from vyre.ir.floats import is_float
from vyre.ir.types import TYPE_NAMED, Lanes
from vyre.spec.definition import Example, Port, Setting
from vyre_conform.cases import Case, complete_parameters, input_types
from vyre_conform.cases.domains import as_operands
from vyre_conform.cases.witnesses import numbers
from vyre_conform.errors import BackendFailure
from vyre_conform.floats import canonical, distances


def wrong_examples(op: vyre.OpSpec) -> Iterator[str]:
    """Yields a message, to follow the op's name, for each example that fails on this backend."""
    for number, example in enumerate(op.examples, 1):
        inputs = dict(zip((port.name for port in op.inputs), _inputs(op, example), strict=False))
        try:
            made = [each.numpy() for each in queue(op, (), {**inputs, **example.parameters})]
        except (vyre.Unsupported, BackendFailure):
            raise
        except vyre.VyreError as error:
            yield f"refuses its example {number}: {error.problem}"
            continue
        expected = _plain(example.output if len(made) > 1 else (example.output,))
        if len(expected) != len(made) or not all(map(partial(_matches, op), made, expected)):
            got = _plain(tuple(made))
            got, wanted = (got, expected) if len(made) > 1 else (got[0], expected[0])
            yield f"gives {got!s:.80} instead of {wanted!s:.80} for its example {number}"


def _matches(op: vyre.OpSpec, result: Lanes, expected: Any) -> bool:
    """Compares a result with an example. Its floats are rounded, and the sign of a zero counts."""
    if not is_float(result.real.dtype):
        return bool(result.tolist() == expected)
    listed = np.array(expected, object)
    if listed.shape != result.shape:
        return False
    actual = canonical(result.ravel())
    wanted = numbers(TYPE_NAMED[result.dtype.name], [*listed.flat])
    if op.ulp:
        return bool((distances(actual, wanted) <= op.ulp).all())
    return actual.tobytes() == wanted.tobytes()


def example_cases(op: vyre.OpSpec, settings: Mapping[str, Setting]) -> Iterator[Case]:
    """Yields the examples' inputs as cases in these types. Unlike random ones, they have
    structure.
    """
    for example in op.examples:
        if len(example.inputs) != len(op.inputs_for(settings)):
            continue
        case = Case(settings, (), complete_parameters(op, example.parameters))
        pairs = zip(_inputs(op, example), input_types(op, settings), strict=True)
        yield holding_numbers(op, case, list(pairs))


def holding_numbers(op: vyre.OpSpec, case: Case, inputs: list[tuple[Any, Type]]) -> Case:
    """Returns the case with inputs given as numbers or nested lists, broadcast if elementwise."""
    arrays = [np.array(_plain(value), object) for value, _ in inputs]
    arrays = list(np.broadcast_arrays(*arrays)) if op.elementwise else arrays
    pairs = zip(arrays, inputs, strict=True)
    case = replace(case, shapes=tuple(array.shape for array in arrays if op.shaped))
    return case.holding(as_operands(op, [numbers(type, [*x.flat]) for x, (_, type) in pairs]))


def _inputs(op: vyre.OpSpec, example: Example) -> list[Any]:
    def data(value: Any, port: Port) -> Any:
        if type := op.example_type(port, value):
            with np.errstate(over="ignore"):
                return np.array(value, type.dtype)
        if isinstance(value, str):
            return value.encode()
        is_bytes = isinstance(value, tuple) and port.takes_as_bytes(value)
        return np.array(_plain(value), np.uint8) if is_bytes else value

    return [data(value, port) for value, port in zip(example.inputs, op.inputs, strict=False)]


def _plain(value: Any) -> Any:
    """Converts an example's value or a result to nested lists."""
    value = value.encode() if isinstance(value, str) else value
    if isinstance(value, dict):
        return complex(**value)
    if isinstance(value, tuple | list | bytes):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray) else value
