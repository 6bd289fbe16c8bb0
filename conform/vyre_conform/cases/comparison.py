"""Comparing two outcomes of a case: byte for byte, or within an approximate op's bound."""

import math

import numpy as np

from vyre.frontend.settings import output_types
from vyre.ir import Type
from vyre.ir.floats import is_float
from vyre.ir.types import Lanes
from vyre.spec.definition import Definition
from vyre_conform.cases import Case, Outcome, is_map
from vyre_conform.floats import distances, scaled_distances
from vyre_conform.reference import Reference, Refused

LISTED = 12


def error(
    op: Definition, reference: Reference | None, case: Case, actual: Outcome, expected: Outcome
) -> float:
    """Returns 0 for equal outcomes, the largest ULP error of an approximate op, or else
    infinity.
    """
    if actual == expected:
        return 0
    if isinstance(actual, Refused) or isinstance(expected, Refused):
        return math.inf
    if [*map(len, actual)] != [*map(len, expected)]:
        return math.inf
    outputs = zip(output_types(op, case.settings), actual, expected, strict=False)
    return max(float(_errors(op, reference, case, *each).max(initial=0)) for each in outputs)


def agree(
    op: Definition, reference: Reference | None, case: Case, actual: Outcome, expected: Outcome
) -> bool:
    """Returns whether two outcomes are equal, or within the op's error bound."""
    return error(op, reference, case, actual, expected) <= (op.ulp or 0)


def _errors(
    op: Definition, reference: Reference | None, case: Case, type: Type, ours: bytes, theirs: bytes
) -> Lanes:
    if op.ulp and type.floating:
        actual, expected = (np.frombuffer(data, type.dtype) for data in (ours, theirs))
        if not (op.ulp_of and reference and reference.scale):
            return distances(actual, expected)
        with np.errstate(all="ignore"):
            doubles = (x.astype(np.float64) if is_float(x.dtype) else x for x in case.arrays(op))
            return scaled_distances(
                actual, expected, np.ravel(reference.scale(*doubles, **case.arguments(op)))
            )
    a, b = (np.frombuffer(data, f"V{type.size}") for data in (ours, theirs))
    return np.where(a == b, 0, math.inf)


def _shown(element: Lanes) -> str:
    """Formats a one-element array for a message. A float is followed by its bits."""
    bits = int.from_bytes(element.tobytes(), "little")
    return f"{element[0]!s} (0x{bits:X})" if is_float(element.real.dtype) else str(element[0])


def _operands(op: Definition, case: Case, at: int = 0) -> str:
    """Formats the operands of one result of a map, or for any other op its shapes or elements."""
    arrays = case.arrays(op)
    if is_map(op) and len(arrays[0]):
        return ", ".join(_shown(each[[at]]) for each in arrays)
    return ", ".join(map(_summary, arrays))


def _summary(array: Lanes) -> str:
    shape = " x ".join(map(str, array.shape or (1,))) + " elements"
    if 0 < array.size <= LISTED:
        return f"{shape}: {array.tolist()}"
    return shape if any(array.tobytes()) or not array.size else f"{shape}, all zero"


def difference(
    op: Definition, reference: Reference | None, case: Case, actual: Outcome, expected: Outcome
) -> str:
    """Describes where two outcomes first differ, with the operands if the op is elementwise."""
    chosen = {**case.settings, **case.parameters}
    said = "".join(f", with {name} = {value}" for name, value in chosen.items())
    if isinstance(actual, Refused) or isinstance(expected, Refused):
        got, wanted = (
            each if isinstance(each, Refused) else "a result" for each in (actual, expected)
        )
        return f"gives {got} instead of {wanted}, for ({_operands(op, case)}){said}"
    ports, types = op.outputs_for(case.settings), output_types(op, case.settings)
    for port, type, ours, theirs in zip(ports, types, actual, expected, strict=False):
        if len(ours) != len(theirs):
            made, due = len(ours) // type.size, len(theirs) // type.size
            sizes = f"{made} elements of {port.name} instead of {due}"
            return f"gives {sizes}, for ({_operands(op, case)}){said}"
        if (wrong := _errors(op, reference, case, type, ours, theirs) > (op.ulp or 0)).any():
            at = int(wrong.argmax())
            got, wanted = (_shown(np.frombuffer(data, type.dtype)[[at]]) for data in (ours, theirs))
            inputs = _operands(op, case, at)
            return f"gives {got} instead of {wanted} at {port.name}[{at}], for ({inputs}){said}"
    return f"gives {len(actual)} outputs instead of {len(expected)}{said}"
