"""Remembers the plan of each call on Arrays, so that a call like it is not bound again.

Checking and converting arguments takes far longer than a small kernel does.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vyre.backends import selection
from vyre.calls.resident import Resident
from vyre.plan.planner import Plan
from vyre.runtime import execution
from vyre.runtime.storage import Data, Storage
from vyre.spec.definition import Definition, Port

_REMEMBERED = 4096
_PLAIN = (int, bool, str, type(None))

Signature = tuple[object, ...] | None


class _Bound(NamedTuple):
    plan: Plan
    numbers: tuple[tuple[int, int], ...]
    """The position and the literal of each operand that is a number."""
    ports: tuple[Port, ...]
    kind: type[Resident]


_bound: dict[Signature, _Bound] = {}


def signature(op: Definition, args: Sequence[object], named: Mapping[str, object]) -> Signature:
    """Returns the key under which a call is remembered, or None if it cannot be.

    The key has the Arrays' shapes and types, and the values of the other arguments.
    """
    if named and any(isinstance(each, Resident) for each in named.values()):
        return None
    parts: list[object] = [op, *named]
    for arg in (*args, *named.values()):
        if isinstance(arg, Resident):
            parts += type(arg), arg._declared
        elif type(arg) in _PLAIN or (type(arg) is tuple and {*map(type, arg)} <= {int}):
            parts += type(arg), arg
        elif type(arg) is float:
            parts += float, arg.hex()
        elif type(arg) is type and (arg in (int, bool, float) or issubclass(arg, np.generic)):
            parts += type, arg
        else:
            return None
    return tuple(parts)


def remember(
    signature: Signature,
    args: Sequence[object],
    operands: Sequence[Data | int],
    plan: Plan,
    ports: tuple[Port, ...],
) -> None:
    """Keeps a call that has run, if its operands were its Arrays as they are, or numbers."""
    arrays = [arg for arg in args if isinstance(arg, Resident)]
    stored = [id(each) for each in operands if not isinstance(each, int)]
    if signature is None or not arrays or [id(each._source) for each in arrays] != stored:
        return
    if all(each._declared.known for each in arrays):
        if len(_bound) >= _REMEMBERED:
            _bound.clear()
        numbers = tuple((k, each) for k, each in enumerate(operands) if isinstance(each, int))
        _bound[signature] = _Bound(plan, numbers, ports, class_of_results(arrays))


def class_of_results(arrays: Sequence[Resident]) -> type[Resident]:
    """Returns the class of a call's Arrays, or plain Resident if it has none."""
    return next((type(each) for each in arrays if type(each) is not Resident), Resident)


def replay(
    signature: Signature, args: Sequence[object]
) -> tuple[list[Resident], tuple[Port, ...]] | None:
    """Runs a known call whose Arrays are on one backend, and returns its results and ports."""
    if (known := _bound.get(signature)) is None:
        return None
    plan, numbers, ports, kind = known
    backend = selection.chosen()
    operands: list[Data | int] = []
    for arg in args:
        if isinstance(arg, Resident):
            if not isinstance(source := arg._source, Storage):
                return None
            if source.backend is not (backend := backend or source.backend):
                return None
            operands.append(source)
    if backend is None or not (backend.limits is plan._limits or backend.limits == plan._limits):
        return None
    for position, number in numbers:
        operands.insert(position, number)
    return [kind(*each) for each in execution.run(plan, backend, operands)], ports
