"""Computes a meaning on arrays, which makes it a reference that shares nothing with the kernel."""

from collections.abc import Callable, Sequence

import numpy as np

from vyre.ir.types import Lanes
from vyre_conform.meanings.formula import OF_POLYNOMIALS, OPERATORS, Formula, Step

_BLOCK = 4096
_NATIVE_BITS = 62
_ON_ARRAYS: dict[str, Callable[..., Lanes]] = {
    **OPERATORS,
    "min": np.minimum,
    "max": np.maximum,
    "select": np.where,
}
_ONE_AT_A_TIME = ("div", "mod", "gcd", "pow", "pow_mod", *OF_POLYNOMIALS)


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
