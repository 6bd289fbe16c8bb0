"""Matches a call's arguments to an op's inputs and parameters."""

from collections.abc import Mapping, Sequence

from vyre.errors import VyreError, suggest
from vyre.spec.definition import Definition


def by_name(
    op: Definition, args: Sequence[object], named: Mapping[str, object]
) -> dict[str, object]:
    """Returns the arguments by name. Raises if one is missing, unknown or given twice."""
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
