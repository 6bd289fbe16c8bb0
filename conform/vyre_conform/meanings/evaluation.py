"""Computes a meaning on arrays, which makes it a reference that shares nothing with the kernel."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from vyre.frontend.settings import output_types
from vyre.ir.types import Lanes, Type, type_of
from vyre.spec.definition import Definition
from vyre_conform.meanings.formula import OPERATORS, Formula, Step
from vyre_conform.meanings.reading import formula_of

_BLOCK = 4096
_NATIVE_BITS = 62
_ON_ARRAYS: dict[str, Callable[..., Lanes]] = {
    **OPERATORS,
    "min": np.minimum,
    "max": np.maximum,
    "select": np.where,
}
_ONE_AT_A_TIME = ("div", "mod", "gcd", "pow", "pow_mod")


def evaluate(formula: Formula, arrays: Sequence[Lanes]) -> Lanes:
    """Returns the exact results for flat arrays of one length, as int64 or as Python's integers."""
    blocks = []
    for start in range(0, max(len(arrays[0]), 1), _BLOCK):
        pairs = zip(arrays, formula.inputs, strict=True)
        block: list[Lanes] = [
            _numbers(array[start : start + _BLOCK]).astype(_holder(x)) for array, x in pairs
        ]
        blocks.append(np.broadcast_to(formula.fold(block, _compute), len(block[0])))
    return np.concatenate(blocks)


def meaning_reference(op: Definition) -> Callable[..., Lanes]:
    """Returns the op's meaning as a function of its arrays and its parameters, as a reference is.

    A result is wrapped to the output's type, and says nothing where the operands break the op's
    requirements. The function raises VyreError for types in which the op has no meaning.
    """

    def compute(*arrays: Lanes, **parameters: Any) -> Lanes:
        chosen = {
            name: str(type_of(value)) if isinstance(value, np.dtype) else value
            for name, value in parameters.items()
        }
        for port, array in zip(op.inputs, arrays, strict=True):
            if port.type in op.types:
                fitting = (
                    x for x in op.types[port.type] if Type(x).of_array is type_of(array.dtype)
                )
                chosen[port.type] = next(fitting, str(array.dtype))
        given = op.settle(chosen)
        (type,), operands = output_types(op, given), np.broadcast_arrays(*arrays)
        results = evaluate(formula_of(op, given), [each.ravel() for each in operands])
        bits = results.astype(object) & (1 << type.bits) - 1
        return np.asarray(bits, f"u{type.size}").view(type.dtype).reshape(operands[0].shape)

    return compute


def _numbers(array: Lanes) -> Lanes:
    return array.astype(np.uint8) if array.dtype == bool else array


def _holder(*steps: Step) -> type:
    return np.int64 if all(step.bits <= _NATIVE_BITS for step in steps) else object


def _compute(step: Step, args: list[Lanes]) -> Lanes:
    if step.is_constant:
        return np.array([step.low], _holder(step))
    if step.op == "item":
        inside = (args[0] >= 0) & (args[0] < len(step.table))
        return np.array([*step.table, 0])[np.where(inside, args[0], -1).astype(np.intp)]
    if step.op in _ONE_AT_A_TIME:
        function = np.frompyfunc(OPERATORS[step.op], len(args), 1)
        results = function(*(arg.astype(object) for arg in args))
    else:
        holder = _holder(step, *step.args)
        results = _ON_ARRAYS[step.op](*(arg.astype(holder) for arg in args))
    return np.asarray(_numbers(results).astype(_holder(step)))
