"""Matching a call's arguments to an op: their names and their types."""

from collections.abc import Mapping, Sequence

import numpy as np

from vyre.calls.host_values import HostValue
from vyre.calls.resident import Resident
from vyre.errors import VyreError, suggest
from vyre.ir import Type
from vyre.ir.floats import is_float
from vyre.ir.types import type_of
from vyre.spec.definition import Definition

Argument = Resident | HostValue


def by_name(
    op: Definition, args: Sequence[object], named: Mapping[str, object]
) -> dict[str, object]:
    """A call's arguments under the names of the op's inputs and parameters."""
    names = op.arguments
    given, positional = dict(zip(names, args, strict=False)), len(names) - bool(op.offsets)
    for name in named.keys() - names:
        raise VyreError(f"{op.id} has no argument {name!r}", suggest(name, names))
    required = [port.name for port in op.required_inputs if port.default is None]
    required += [each.name for each in op.parameters if each.default is None]
    if len(args) > positional or given.keys() & named or {*required} - {*given, *named}:
        problem = f"the arguments do not match {op.id}({', '.join(names)})"
        raise VyreError(problem, "pass " + ", ".join(required) + ", once each")
    given |= named
    return given | {
        port.name: port.default
        for port in op.inputs
        if port.default is not None and given.get(port.name) is None
    }


def choose_type(op: Definition, variable: str, arguments: Sequence[Argument]) -> Type:
    """The arguments' own type if the op has it, else the first that holds them without loss."""
    choices = [Type(name) for name in op.types[variable]]
    type = _choose_among(op, [each.of_array for each in choices], arguments)
    return type if type in choices else Type.BYTES


def _choose_among(op: Definition, choices: list[Type], arguments: Sequence[Argument]) -> Type:
    typed = [each for each in arguments if isinstance(each, Resident) or not each.weak]
    floating = any(is_float(each.dtype) for each in typed or arguments)
    choices = [type for type in choices if type.floating == floating] or choices
    if all(each.dtype == np.bool for each in typed or arguments) and _does_arithmetic(op):
        # NumPy counts in a signed type, so that 0 - 1 does not wrap; beside an integer, in int64.
        signed = [type for type in choices if type.signed and type.size >= 4]
        choices = (signed[-1:] if 0 < len(typed) < len(arguments) else signed) or choices
    own = {type for each in typed or arguments if (type := type_of(each.dtype)) in choices}
    if len(own) == 1 and all(np.can_cast(each.dtype, next(iter(own)).dtype) for each in typed):
        return own.pop()
    if own and typed:
        problem = f"{op.id} is given " + " and ".join(sorted({str(each.dtype) for each in typed}))
        raise VyreError(problem, "convert one operand with astype()")
    for type in choices:
        if all(np.can_cast(each.dtype, type.dtype) for each in typed or arguments):
            return type
    hosts = [each for each in arguments if isinstance(each, HostValue)]
    return next((type for type in choices if all(each.fits(type) for each in hosts)), choices[0])


def _does_arithmetic(op: Definition) -> bool:
    widens = any(each.widens is not None for each in op.parameters)
    return widens or bool(op.contracts and op.contracts.functions)
