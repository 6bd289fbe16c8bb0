"""Matches a call's arguments to an op's inputs and parameters, or to a function's."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import ParamSpec, TypeVar

from vyre.errors import BadCall, VyreError, suggest
from vyre.spec.definition import Definition

P = ParamSpec("P")
R = TypeVar("R")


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


def explained(function: Callable[P, R]) -> Callable[P, R]:
    """Makes a function answer arguments that it does not take with those that it does."""

    @wraps(function)
    def call(*args: P.args, **named: P.kwargs) -> R:
        try:
            return function(*args, **named)
        except TypeError:
            own = inspect.signature(function)
            try:
                own.bind(*args, **named)
            except TypeError as error:
                problem = f"{function.__name__}() cannot be called so: {error}"
                raise BadCall(problem, f"call it as {function.__name__}{_shown(own)}") from None
            raise

    return call


def _shown(own: inspect.Signature) -> str:
    kept = (x.replace(annotation=x.empty) for x in own.parameters.values() if x.name != "self")
    return str(inspect.Signature([*kept]))
