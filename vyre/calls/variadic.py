"""Calls an op of two inputs on a sequence of any length."""

from collections.abc import Mapping, Sequence
from typing import Any

from vyre.calls import binding, calling
from vyre.calls.host_values import host_value
from vyre.calls.parameters import read_parameters
from vyre.calls.resident import Resident, adopted
from vyre.errors import VyreError
from vyre.spec import layouts
from vyre.spec.definition import Definition


def call(op: Definition, args: Sequence[object], named: Mapping[str, object]) -> Any:
    """Runs the op on each half of the sequence, and then on the two results."""
    named, name = dict(named), str(op.variadic)
    operands, *rest = args or [named.pop(name, None)]
    if not isinstance(operands, list | tuple) or not operands:
        problem = f"{name} of {op.id} cannot be {operands!r:.80}"
        raise VyreError(problem, "pass a list or a tuple of at least one array")

    def reduced(items: Sequence[object]) -> object:
        return items[0] if len(items) == 1 else calling.queue(op, halves(items), named)[0]

    def halves(items: Sequence[object]) -> list[object]:
        half = len(items) // 2
        return [reduced(items[:half]), reduced(items[half:]), *rest]

    if len(operands) > 1:
        return calling.call(op, halves(operands), named)
    only = adopted(operands[0])
    shape = only._meta.shape if isinstance(only, Resident) else host_value(only, name).array.shape
    parameters = read_parameters(op, binding.by_name(op, [only, only, *rest], named))[1]
    layouts.result_shapes(op, parameters, [shape, shape])  # Only to refuse bad parameters.
    if isinstance(only, Resident):
        return calling.call(op.resolve("tensor.where@1"), [True, only, only], {})
    return calling.call(op.resolve("tensor.reshape@1"), [only, shape], {})
