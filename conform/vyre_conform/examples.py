"""A spec's examples, which are the only independent answers for an op with no reference."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import vyre
from vyre.ir import Type
from vyre.lang.definition import Example, Setting
from vyre_conform.cases import Case, input_types, parameter_sets


def wrong_examples(op: vyre.OpSpec) -> Iterator[str]:
    """Those that do not come out on the current backend, as sentences after the op's name."""
    for number, example in enumerate(op.examples, 1):
        inputs = {
            port.name: each for port, each in zip(op.inputs, _inputs(op, example), strict=False)
        }
        result = _plain(op(**inputs, **example.parameters))
        if result != (expected := _plain(example.output)):
            yield f"gives {result!s:.80} instead of {expected!s:.80} for its example {number}"


def example_cases(op: vyre.OpSpec, settings: Mapping[str, Setting]) -> Iterator[Case]:
    """The examples' inputs in these types. They have the structure that random ones lack."""
    for example in (
        each for each in op.examples if len(each.inputs) == len(op.inputs_for(settings))
    ):
        given = {k: int(example.parameters.get(k, v)) for k, v in parameter_sets(op)[0].items()}
        pairs = zip(_inputs(op, example), input_types(op, settings), strict=True)
        yield holding_numbers(op, Case(settings, (), given), list(pairs))


def holding_numbers(op: vyre.OpSpec, case: Case, inputs: list[tuple[Any, Type]]) -> Case:
    """A case on numbers, or on nested lists of them, which an elementwise op broadcasts."""
    arrays = [np.array(_plain(value), object) for value, _ in inputs]
    arrays = list(np.broadcast_arrays(*arrays)) if op.elementwise else arrays
    wrapped = (
        [type.wrap(int(x)) for x in array.flat]
        for array, (_, type) in zip(arrays, inputs, strict=True)
    )
    return case.holding(
        [np.array(each, type.dtype) for each, (_, type) in zip(wrapped, inputs, strict=True)]
    )


def _inputs(op: vyre.OpSpec, example: Example) -> list[Any]:
    def data(value: Any, type: str) -> Any:
        if isinstance(value, str):
            return value.encode()
        return bytes(value) if type == Type.BYTES and isinstance(value, tuple) else value

    return [data(value, port.type) for value, port in zip(example.inputs, op.inputs, strict=False)]


def _plain(value: Any) -> Any:
    """Examples and results as nested lists."""
    value = value.encode() if isinstance(value, str) else value
    if isinstance(value, tuple | bytes):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray) else value
