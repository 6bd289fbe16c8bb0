"""vyre.compile: traces a function of ops into a graph, plans it once a shape, and runs the plan."""

import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from copy import copy
from dataclasses import dataclass, field, fields, is_dataclass
from functools import partial, update_wrapper
from inspect import ismethod, isroutine
from types import ModuleType
from typing import Any, Generic, ParamSpec, TypeVar, overload

import numpy as np

from vyre.array import Array, prepare
from vyre.backends.protocol import Limits, ResidentBackend
from vyre.errors import VyreError
from vyre.lang.domains import Domain
from vyre.runtime.calls import backend_of, to_host
from vyre.runtime.graph import Leaf, Meta, Node, Result, leaves
from vyre.runtime.planner import Plan
from vyre.runtime.resident import adopted
from vyre.runtime.spec import OpSpec
from vyre.runtime.storage import Data, Storage
from vyre.runtime.values import BYTES_LIKE

CACHED_TRACES = 128

P = ParamSpec("P")
R = TypeVar("R")

_DATA = (Array, np.ndarray, np.generic, list, *BYTES_LIKE)
_FIXED = (OpSpec, Domain)


@dataclass(frozen=True)
class _Slot:
    """Stands for an array among a call's arguments or results."""

    index: int
    meta: Meta
    dtype: np.dtype[Any]


@dataclass
class _Trace:
    inputs: list[Leaf]
    results: list[Node]
    returned: Any
    captured: list[Data | None]
    plans: dict[Limits, Plan] = field(default_factory=dict)


class Compiled(Generic[P, R]):
    """A function that runs as a plan. `vyre.compile` makes one."""

    def __init__(self, function: Callable[P, R]) -> None:
        update_wrapper(self, function)
        self._function: Callable[..., Any] = function
        self._instance: tuple[object, ...] = ()
        self._traces: OrderedDict[Hashable, _Trace] = OrderedDict()
        self._lock = threading.RLock()

    def __get__(self, instance: object, owner: type | None = None) -> "Compiled[..., R]":
        if instance is None or self._instance:
            return self
        method = object.__new__(type(self))
        vars(method).update(vars(self), _instance=(instance,))
        return method

    def __repr__(self) -> str:
        return f"vyre.compile({self._function!r})"

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self._instance:
            return getattr, (*self._instance, self._function.__name__)
        # As a decorator it has taken its function's name, and pickles by that name.
        name = getattr(self, "__qualname__", "")
        named = getattr(sys.modules.get(self.__module__), name, None) is self
        return name if named else (compile, (self._function,))

    @overload
    def __call__(self, /, *args: P.args, **named: P.kwargs) -> R: ...
    @overload
    def __call__(self, /, *args: Any, **named: Any) -> Any: ...
    def __call__(self, /, *args: Any, **named: Any) -> Any:
        """Runs the function. With no Array among the arguments, the results are host values."""
        arrays: list[Array] = []
        args, named = _map((self._instance + args, named), adopted)
        _map((args, named), lambda each: arrays.append(each) if isinstance(each, Array) else None)
        if not all(isinstance(array._source, Storage) for array in arrays):
            return self._function(*args, **named)
        trace, plan, backend, data = self._prepare(args, named)
        made = plan._run(backend, data)

        def result(slot: object) -> object:
            if not isinstance(slot, _Slot):
                return slot.copy() if isinstance(slot, np.ndarray | list) else slot
            (meta, source), node = made[slot.index], trace.results[slot.index]
            storage = source if isinstance(source, Storage) else Storage.of(backend, source)
            array = Array(meta, storage, slot.dtype)
            port = node.port if isinstance(node, Result) else None
            return array if arrays else to_host(array, port)

        return _map(trace.returned, result)

    def plan(self, /, *args: Any, **named: Any) -> Plan:
        """The plan that a call with these arguments would run. Nothing is copied or run."""
        return self._prepare(*_map((self._instance + args, named), adopted))[1]

    def _prepare(
        self, args: tuple[Any, ...], named: dict[str, Any]
    ) -> tuple[_Trace, Plan, ResidentBackend, list[Data]]:
        data: list[Any] = []

        def abstract(value: Any) -> Any:
            if isinstance(value, Array):
                value, source = _Slot(len(data), value._meta, value.dtype), value._source
                data.append(source)
            elif isinstance(value, _DATA) or hasattr(value, "__dlpack__"):
                meta, source, dtype = prepare(value)
                value = _Slot(len(data), meta, dtype)
                data.append(source)
            elif not _hashable(value):
                problem = f"an argument of type {type(value).__name__} is neither data nor hashable"
                raise VyreError(problem, "pass an array, or a value that can be a dict key")
            elif _changes_unseen(value):
                problem = f"vyre.compile would miss changes to an argument, {value!r:.80}"
                raise VyreError(problem, "make it a dataclass, and pass that or its attributes")
            return value

        shapes = _map((args, named), abstract)
        # The backend counts, because Arrays that the function makes for itself are on that one.
        trace = self._trace((_frozen(shapes), id(backend_of(data))), shapes)
        backend = backend_of([*data, *trace.captured])
        if backend.limits not in trace.plans:
            trace.plans[backend.limits] = Plan(trace.inputs, trace.results, backend.limits)
        return trace, trace.plans[backend.limits], backend, data

    def _trace(self, key: Hashable, shapes: Any) -> _Trace:
        with self._lock:
            if key not in self._traces:
                self._traces[key] = _traced(self._function, shapes)
                if len(self._traces) > CACHED_TRACES:
                    self._traces.popitem(last=False)
            self._traces.move_to_end(key)
            return self._traces[key]


def compile(function: Callable[P, R]) -> Compiled[P, R]:
    """Makes a function of ops and operators run as a plan, with elementwise chains fused.

    Arrays, NumPy values, bytes and lists are data. Other arguments, Python numbers among them, are
    constants. The function itself runs once for each new set of shapes, types and constants, and
    what it reads from outside is fixed then.
    """
    if not callable(function):
        raise VyreError(f"vyre.compile got {function!r:.80}", "pass a function")
    return Compiled(function)


def _traced(function: Callable[..., Any], shapes: Any) -> _Trace:
    inputs: list[Leaf] = []
    results: list[Node] = []

    def stand_in(slot: object) -> object:
        if not isinstance(slot, _Slot):
            return slot
        inputs.append(Leaf(slot.meta))
        return Array(slot.meta, inputs[-1], slot.dtype)

    def collect(value: object) -> object:
        if not isinstance(value, Array):
            return value
        source = value._source
        results.append(Leaf(value._meta, source) if isinstance(source, Storage) else source)
        return _Slot(len(results) - 1, value._meta, value.dtype)

    args, named = _map(shapes, stand_in)
    returned = _map(function(*args, **named), collect)
    return _Trace(inputs, results, returned, [leaf.data for leaf in leaves(results)])


def _hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _changes_unseen(value: object) -> bool:
    """Whether it stays the same key when its attributes, or those of its `self`, change."""
    if ismethod(value):
        return _has_state(value.__self__)
    if isinstance(value, Compiled):
        return any(map(_has_state, value._instance))
    return type(value).__hash__ is object.__hash__ and _has_state(value)


def _has_state(value: object) -> bool:
    if isroutine(value) or isinstance(value, (type, ModuleType, partial, *_FIXED)):
        return False
    return bool(getattr(value, "__dict__", None) or getattr(value, "__slots__", None))


def _parts(value: Any) -> dict[Any, Any] | None:
    """What is in a container that may hold arrays. A list of numbers is itself an array."""
    if isinstance(value, dict):
        return value
    if is_dataclass(value) and not isinstance(value, (type, _Slot, *_FIXED)):
        names = (*(each.name for each in fields(value)), *getattr(value, "__dict__", ()))
        return {name: getattr(value, name) for name in names if hasattr(value, name)}
    if isinstance(value, tuple) or (isinstance(value, list) and _holds_arrays(value)):
        return dict(enumerate(value))
    return None


def _holds_arrays(items: list[Any]) -> bool:
    return any(
        _holds_arrays(item)
        if isinstance(item, list)
        else not isinstance(item, int | float | np.generic)
        for item in items
    )


def _map(value: Any, change: Callable[[Any], Any]) -> Any:
    """Applies `change` to the leaves of nested containers."""
    if (parts := _parts(value)) is None:
        return change(value)
    changed = {key: _map(item, change) for key, item in parts.items()}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(changed.values())
    if isinstance(value, dict):
        return changed
    if all(changed[key] is parts[key] for key in parts):
        return value
    made = copy(value)
    for name, item in changed.items():
        object.__setattr__(made, name, item)
    return made


def _frozen(value: Any) -> tuple[Any, ...]:
    """A key for nested containers. It keeps 1 and True apart, and 0.0 and -0.0."""
    if (parts := _parts(value)) is None:
        return (type(value), value.hex() if isinstance(value, float) else value)
    return (type(value), *((key, _frozen(item)) for key, item in parts.items()))
