"""Remembers the plan of each call, so that a call like it is not bound again.

Checking and converting arguments takes far longer than a small kernel does.
"""

import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, ParamSpec, TypeVar
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from vyre.backends import selection
from vyre.calls.host_values import flat_bytes
from vyre.calls.observing import current_observer
from vyre.calls.resident import Resident
from vyre.ir import Type
from vyre.ir.types import Lanes
from vyre.plan.planner import Plan
from vyre.runtime import execution
from vyre.runtime.repeats import Repeat
from vyre.runtime.storage import Data, Storage
from vyre.spec.definition import Port

_REMEMBERED = 4096
_ARRAYS = (Resident, np.ndarray, bytes)
_PLAIN = {int, bool, str, type(None), type(...), Type}
_NUMBERS = (int, bool, float, complex)
_bits_of = struct.Struct("d").pack

P = ParamSpec("P")
R = TypeVar("R")
Signature = tuple[object, ...] | None


@dataclass(slots=True)
class Bound:
    """A call that has run. Its arrays, in order, and its `numbers` are the plan's operands."""

    plan: Plan
    numbers: tuple[tuple[int, int], ...]
    """The position and the literal of each operand that is a number."""
    ports: tuple[Port, ...]
    kind: type[Resident]
    link: Callable[[Resident, Any], None] | None
    """Makes the result a view of the first argument, if the op gives one."""
    repeat: Repeat | None = None


_bound: dict[Signature, Bound] = {}
_latest: list[tuple[Bound, list[int], ref[Resident]]] = []
"""The latest call of an op: how it was bound, the ids of its arrays, and its result."""


def signature(callee: object, args: Sequence[Any], arrays: list[Any]) -> Signature:
    """Returns the key under which a call is remembered, or None if it cannot be.

    The key has the arrays' shapes, types and placements, and the values of the other arguments.
    The data of the arrays are appended to `arrays`.
    """
    parts = [callee]
    for arg in args:
        if (cls := type(arg)) in _PLAIN:
            parts += cls, arg
        elif isinstance(arg, Resident):
            if type(source := arg._source) is not Storage:
                return None
            # The memory of a complex number's part does not say where that lies in its base.
            place = (alias := arg._alias) and alias.part and alias.place
            parts += cls, arg._declared, source.placement, place
            arrays.append(source)
        elif cls is bytes or (cls is np.ndarray and _may_be_taken_as_it_is(arg)):
            parts += (cls, len(arg)) if cls is bytes else (cls, arg.dtype, arg.shape)
            arrays.append(_own_bytes(arg))
        elif (key := _key(arg)) is not None:
            parts += cls, key
        else:
            return None
    return tuple(parts)


def _key(value: Any) -> object:
    """Returns what tells a constant from all others of its class, or else None."""
    if (cls := type(value)) is float:
        return _bits_of(value)
    if cls is tuple or cls is slice:
        items = value if cls is tuple else (value.start, value.stop, value.step)
        keys = [(type(x), (x,) if type(x) in _PLAIN else _key(x)) for x in items]
        return tuple(keys) if all(key is not None for _, key in keys) else None
    is_type = cls is type and (value in _NUMBERS or issubclass(value, np.generic))
    return value if is_type or isinstance(value, np.dtype) else None


def _may_be_taken_as_it_is(array: NDArray[Any]) -> bool:
    return bool(array.ndim and array.flags.c_contiguous and not array.dtype.hasobject)


def of_call(
    callee: object, args: Sequence[object], named: Mapping[str, object], arrays: list[Any]
) -> Signature:
    """Returns the `signature` of a call that may have keywords, none of them for an array."""
    if not named:
        return signature(callee, args, arrays)
    given: list[Any] = []
    keywords = signature((callee, *named), [*named.values()], given)
    return signature(keywords, args, arrays) if keywords and not given else None


def remember(
    key: Signature,
    args: Sequence[object],
    operands: Sequence[Data | int],
    bound: Bound,
    result: Resident,
) -> None:
    """Keeps a call that has run, if its operands were its arrays as they are, or numbers."""
    given = [arg for arg in args if isinstance(arg, _ARRAYS)]
    taken = [each for each in operands if not isinstance(each, int)]
    if key is None or not given or len(given) != len(taken):
        return
    arrays = [each for each in given if isinstance(each, Resident)]
    if all(map(_is_as_given, given, taken)) and all(each._declared.known for each in arrays):
        _keep(key, bound)
        note(bound, args, result)


def _keep(key: Signature, bound: Bound) -> None:
    if len(_bound) >= _REMEMBERED:
        _bound.clear()
    _bound[key] = bound


def note(bound: Bound, args: Sequence[object], result: Resident) -> None:
    """Tells `remembering` of an op's call."""
    _latest[:] = [(bound, _ids_of_arrays(args), ref(result))]


def _ids_of_arrays(args: Sequence[object]) -> list[int]:
    return [id(arg) for arg in args if isinstance(arg, _ARRAYS)]


def _is_as_given(arg: Resident | NDArray[Any] | bytes, operand: Data) -> bool:
    if isinstance(arg, Resident) or isinstance(operand, Storage):
        return isinstance(arg, Resident) and arg._source is operand
    return np.may_share_memory(_own_bytes(arg), operand)


def _own_bytes(arg: NDArray[Any] | bytes) -> Lanes:
    return np.frombuffer(arg, np.uint8) if isinstance(arg, bytes) else flat_bytes(arg)


def class_of_results(arrays: Sequence[Resident]) -> type[Resident]:
    """Returns the class of a call's Arrays, or plain Resident if it has none."""
    return next((type(each) for each in arrays if type(each) is not Resident), Resident)


def known(key: Signature) -> Bound | None:
    """Returns how a call was bound, if one like it has run."""
    return _bound.get(key)


def replay(bound: Bound, args: Sequence[object], operands: list[Any]) -> list[Resident] | None:
    """Runs a known call on the data of its arrays, if those are on one backend like the first's."""
    backend = selection.chosen()
    for each in operands:
        if type(each) is Storage and each.backend is not (backend := backend or each.backend):
            return None
    backend, plan = backend or selection.current(), bound.plan
    if backend.limits is not plan._limits and backend.limits != plan._limits:
        return None
    for position, number in bound.numbers:
        operands.insert(position, number)
    if not (bound.repeat and (results := bound.repeat.run(backend, operands))):
        results = execution.run(plan, backend, operands)
        bound.repeat = execution.repeat_of(plan, execution.placements_of(operands), operands)
    made = [bound.kind(meta, storage) for meta, storage in results]
    if bound.link:
        bound.link(made[0], args[0])
    return made


def remembering(function: Callable[P, R]) -> Callable[P, R]:
    """Skips a function whose whole work, for such arguments, was one op on its arrays as they are.

    The function must not depend on the values in those arrays.
    """

    @wraps(function)
    def call(*args: P.args, **named: P.kwargs) -> Any:
        arrays: list[Any] = []
        key = None if current_observer.get() else of_call(function, args, named, arrays)
        if (bound := _bound.get(key)) and (made := replay(bound, args, arrays)):
            return made[0]
        result = function(*args, **named)
        for bound, ids, latest in _latest[:] if key else ():
            is_same = latest() is result and ids == _ids_of_arrays(args)
            if is_same and (not bound.link or ids[0] == id(args[0])):
                _keep(key, replace(bound))
        return result

    return call
