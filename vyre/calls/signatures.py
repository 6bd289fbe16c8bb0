"""Remembers the plan of each call, so that a call like it is not bound again.

Checking and converting arguments takes far longer than a small kernel does.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vyre.backends import selection
from vyre.calls.host_values import flat_bytes
from vyre.calls.resident import Resident
from vyre.ir.types import Lanes
from vyre.plan.planner import Plan
from vyre.runtime import execution
from vyre.runtime.storage import Data, Storage
from vyre.spec.definition import Definition, Port
from vyre.spec.layouts import Arguments

_REMEMBERED = 4096
_ON_HOST = (np.ndarray, bytes)
_ARRAYS = (Resident, np.ndarray, bytes)
_PLAIN = (int, bool, str, type(None))

Signature = tuple[object, ...] | None


class _Bound(NamedTuple):
    plan: Plan
    numbers: tuple[tuple[int, int], ...]
    """The position and the literal of each operand that is a number."""
    ports: tuple[Port, ...]
    kind: type[Resident]
    parameters: Arguments


_bound: dict[Signature, _Bound] = {}


def signature(op: Definition, args: Sequence[object], named: Mapping[str, object]) -> Signature:
    """Returns the key under which a call is remembered, or None if it cannot be.

    The key has the arrays' shapes and types, and the values of the other arguments.
    """
    if named and any(isinstance(each, _ARRAYS) for each in named.values()):
        return None
    parts: list[object] = [op, *named]
    for arg in (*args, *named.values()):
        if isinstance(arg, Resident):
            parts += type(arg), arg._declared
        elif type(arg) in _PLAIN or (type(arg) is tuple and {*map(type, arg)} <= {int}):
            parts += type(arg), arg
        elif type(arg) is np.ndarray and _may_be_taken_as_it_is(arg):
            parts += np.ndarray, arg.dtype, arg.shape
        elif type(arg) is bytes:
            parts += bytes, len(arg)
        elif type(arg) is float:
            parts += float, arg.hex()
        elif type(arg) is type and (
            arg in (int, bool, float, complex) or issubclass(arg, np.generic)
        ):
            parts += type, arg
        else:
            return None
    return tuple(parts)


def _may_be_taken_as_it_is(array: NDArray[Any]) -> bool:
    return bool(array.ndim and array.flags.c_contiguous and not array.dtype.hasobject)


def remember(
    signature: Signature,
    args: Sequence[object],
    operands: Sequence[Data | int],
    plan: Plan,
    ports: tuple[Port, ...],
    parameters: Arguments,
) -> None:
    """Keeps a call that has run, if its operands were its arrays as they are, or numbers."""
    given = [arg for arg in args if isinstance(arg, _ARRAYS)]
    taken = [each for each in operands if not isinstance(each, int)]
    if signature is None or not given or len(given) != len(taken):
        return
    arrays = [each for each in given if isinstance(each, Resident)]
    if all(map(_is_as_given, given, taken)) and all(each._declared.known for each in arrays):
        if len(_bound) >= _REMEMBERED:
            _bound.clear()
        numbers = tuple((k, each) for k, each in enumerate(operands) if isinstance(each, int))
        _bound[signature] = _Bound(plan, numbers, ports, class_of_results(arrays), parameters)


def _is_as_given(arg: Resident | NDArray[Any] | bytes, operand: Data) -> bool:
    if isinstance(arg, Resident) or isinstance(operand, Storage):
        return isinstance(arg, Resident) and arg._source is operand
    return np.may_share_memory(_own_bytes(arg), operand)


def _own_bytes(arg: NDArray[Any] | bytes) -> Lanes:
    return np.frombuffer(arg, np.uint8) if isinstance(arg, bytes) else flat_bytes(arg)


def class_of_results(arrays: Sequence[Resident]) -> type[Resident]:
    """Returns the class of a call's Arrays, or plain Resident if it has none."""
    return next((type(each) for each in arrays if type(each) is not Resident), Resident)


def replay(
    signature: Signature, args: Sequence[object]
) -> tuple[list[Resident], tuple[Port, ...], Arguments] | None:
    """Runs a known call, if its Arrays are on one backend.

    Returns its results, their ports and its parameters.
    """
    if (known := _bound.get(signature)) is None:
        return None
    plan, numbers, ports, kind, parameters = known
    backend = selection.chosen()
    operands: list[Data | int] = []
    for arg in args:
        if isinstance(arg, Resident):
            if not isinstance(source := arg._source, Storage):
                return None
            if source.backend is not (backend := backend or source.backend):
                return None
            operands.append(source)
        elif isinstance(arg, _ON_HOST):
            operands.append(_own_bytes(arg))
    backend = backend or selection.current()
    if not (backend.limits is plan._limits or backend.limits == plan._limits):
        return None
    for position, number in numbers:
        operands.insert(position, number)
    return [kind(*each) for each in execution.run(plan, backend, operands)], ports, parameters
