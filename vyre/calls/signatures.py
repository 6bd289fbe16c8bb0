"""Remembers the plan of each call, so that a call like it is not bound again.

Checking and converting arguments takes far longer than a small kernel does.
"""

import struct
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from vyre.backends import selection
from vyre.backends.protocol import ResidentBackend
from vyre.calls.binding import explained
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

    def replay(self, args: Sequence[object], operands: list[Any]) -> list[Resident] | None:
        """Runs it on the data of other arrays, if those are on one backend like the first's."""
        if using := selection.in_use.get():
            backend = using[-1]
        else:
            backend = operands[0].backend if type(operands[0]) is Storage else _home(operands)
        if backend.limits is not self.plan._limits and backend.limits != self.plan._limits:
            return None
        for position, number in self.numbers:
            operands = [*operands[:position], number, *operands[position:]]
        if not (self.repeat and (made := self.repeat.run(backend, operands, self.kind))):
            if any(type(x) is Storage and x.backend is not backend for x in operands):
                return None
            made = execution.run(self.plan, backend, operands, self.kind)
            placements = execution.placements_of(operands)
            self.repeat = execution.repeat_of(self.plan, placements, operands)
        if self.link:
            self.link(made[0], args[0])
        if (latest := _latest.get()) is not None:
            latest[:] = [(self, _ids_of_arrays(args), ref(made[0]))]
        return made


def _home(operands: Sequence[object]) -> ResidentBackend:
    return next((x.backend for x in operands if type(x) is Storage), None) or selection.current()


_Call = tuple[Bound, list[int], ref[Resident]]
"""How an op's call was bound, the ids of its arrays, and its result."""

known: dict[Signature, Bound] = {}
"""How each call that has run was bound."""
_latest: ContextVar[list[_Call] | None] = ContextVar("vyre_latest_call", default=None)
"""While `remembering` runs a function, it holds the latest call, if that can be replayed."""


def signature(
    callee: object, args: Sequence[Any], named: Mapping[str, object], arrays: list[Any]
) -> Signature:
    """Returns the key under which a call is remembered, or None if it cannot be.

    The key has the arrays' shapes, types and placements, and the values of the other arguments.
    The data of the arrays are appended to `arrays`. No array may be passed by keyword.
    """
    if current_observer.get():
        return None
    if named:
        callee = signature((callee, *named), [*named.values()], {}, arrays)
        if arrays or not callee:
            return None
    parts = [callee]
    for arg in args:
        if (cls := type(arg)) in _PLAIN:
            parts += cls, arg
        elif isinstance(arg, Resident):
            if type(source := arg._held or arg._source) is not Storage:
                return None
            # The memory of a complex number's part does not say where that lies in its base.
            place = (alias := arg._alias) and alias.part and alias.place
            meta = arg._declared
            parts += cls, meta, meta.shape or arg._is_scalar, source.placement, place
            arrays.append(source)
        elif cls is bytes or (cls is np.ndarray and _may_be_taken_as_it_is(arg)):
            parts += (cls, len(arg)) if cls is bytes else (cls, arg.dtype, arg.shape)
            arrays.append(_own_bytes(arg))
        elif (constant := _key(arg)) is not None:
            parts += cls, constant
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
    arrays = [each for each in given if isinstance(each, Resident)]
    is_plain = key and given and len(given) == len(taken) and all(map(_is_as_given, given, taken))
    if is_kept := is_plain and all(each._declared.known for each in arrays):
        _keep(key, bound)
    if (latest := _latest.get()) is not None:
        latest[:] = [(bound, _ids_of_arrays(args), ref(result))] if is_kept else []


def _keep(key: Signature, bound: Bound) -> None:
    if len(known) >= _REMEMBERED:
        known.clear()
    known[key] = bound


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


def remembering(function: Callable[P, R]) -> Callable[P, R]:
    """Skips a function whose whole work, for such arguments, was one op on its arrays as they are.

    The function must not depend on the values in those arrays.
    """

    function = explained(function)

    @wraps(function)
    def call(*args: P.args, **named: P.kwargs) -> Any:
        arrays: list[Any] = []
        key = signature(function, args, named, arrays)
        if (bound := known.get(key)) and (made := bound.replay(args, arrays)):
            return made[0]
        if not key:
            return function(*args, **named)
        # An array that is passed twice hides which place the op reads, so that has its own key.
        if len({*(ids := _ids_of_arrays(args))}) < len(ids):
            key += ((*map(ids.index, ids),),)
            if (bound := known.get(key)) and (made := bound.replay(args, arrays)):
                return made[0]
        return _learned(key, function, args, named)

    return call


def _learned(
    key: Signature, function: Callable[..., R], args: Sequence[object], named: Mapping[str, object]
) -> R:
    """Calls a function, and keeps its latest op under its own key if that gave its result."""
    outer, latest = _latest.get(), list[_Call]()
    try:
        _latest.set(latest)
        result = function(*args, **named)
    finally:
        _latest.set(outer)
    for bound, ids, made in latest:
        is_same = made() is result and ids == _ids_of_arrays(args)
        if is_same and (not bound.link or ids[0] == id(args[0])):
            _keep(key, bound)
    if outer is not None:
        outer[:] = latest
    return result
