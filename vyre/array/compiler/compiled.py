"""A compiled function, with its cache of traces."""

import os
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, update_wrapper
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeGuard, TypeVar, cast, overload

from vyre.array import writing
from vyre.array.array import Array
from vyre.array.compiler import trees
from vyre.array.compiler.arguments import Arguments
from vyre.array.compiler.exits import Kind, Route
from vyre.array.compiler.graphs import Graph
from vyre.array.compiler.guards import Guard
from vyre.array.compiler.literals import written_in
from vyre.array.compiler.tracing import EAGER_FIX, Eager, Output, Trace, roots_of, traced
from vyre.backends.protocol import WEBGPU_DEFAULTS, ResidentBackend
from vyre.calls.calling import backend_of, to_host
from vyre.calls.observing import current_observer
from vyre.calls.signatures import Signature, signature
from vyre.errors import VyreError
from vyre.plan.planner import Plan

CACHED_SIGNATURES = 128
"""How many sets of argument shapes, types and constants a function keeps traces for."""
CACHED_STATES = 16
"""How many traces it keeps for each of those, one for each state of what it reads."""
CACHED_BYTES = 16 << 20
"""How much constant data those traces may keep alive, apart from the newest."""

P = ParamSpec("P")
R = TypeVar("R")

_Entry = tuple[Guard, Trace | Eager]


class Compiled(Generic[P, R]):
    """A function that runs as a plan. `vyre.compile` makes one."""

    _guarded_attributes = ("_function", "_instance")
    """What the guard of a compiled caller checks."""
    _literals = staticmethod(written_in)
    """Finds the constants that are compiled into programs. The others are parameters."""

    def __init__(self, function: Callable[P, R]) -> None:
        update_wrapper(self, function)
        self._function: Callable[..., Any] = function
        self._instance: tuple[object, ...] = ()
        self._cache = _Cache()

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
        """Returns what the function returns. Results made from host values are host values."""
        args = self._instance + args
        data: list[Any] = []
        if key := signature(None, args, named, data):
            key += (id(backend := backend_of(data)),)
            # An Array that is passed twice is one input, and so needs another trace.
            if (recent := self._cache.recent.get(key)) and len({*data}) == len(data):
                guard, trace = recent
                if (checked := guard.check([self._function])) is not None:
                    return _run(trace, backend, data, filter(_is_array, args), checked)
        # Within another function's trace, the ops of this one join that graph.
        if (
            current_observer.get()
            or (arguments := Arguments(args, named, shared=True)).are_traced()
        ):
            return self._function(*args, **named)
        found, values = self._trace(arguments, key if key and arguments.are_plain(args) else None)
        if isinstance(found, Eager):
            return self._function(*args, **named)
        return _run(found, backend_of(arguments.data), arguments.data, arguments.arrays, values)

    def plan(self, /, *args: Any, **named: Any) -> Plan:
        """Returns the plan for arguments of these shapes and types, without running it.

        Raises VyreError if the function has no plan, because it has to be called as it is.
        """
        arguments = Arguments(self._instance + args, named, shared=False)
        trace, values = self._trace(arguments)
        if isinstance(trace, Eager):
            raise VyreError(f"the function {trace.reason}, so it runs without a plan", EAGER_FIX)
        return trace.graph.plan(backend_of([*arguments.data, *trace.data(values)]).limits)

    def export(self, folder: str | os.PathLike[str], /, *args: Any, **named: Any) -> None:
        """Writes the function to a folder, as an ES module that runs it on WebGPU. It needs no GPU.

        The example arguments give the shapes and types, and fix the values of all but the arrays.
        An earlier export in the folder is replaced, and other files stay. Raises Unsupported if the
        function cannot be exported, and VyreError if the folder cannot be written.
        """
        # `import vyre` does not pay for the shader compiler.
        from vyre.array.compiler.exporting import export

        if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
            raise VyreError(f"{folder!r:.80} is no folder", "pass its path, and then the arguments")
        export(self._function, Path(folder), self._instance + args, named, WEBGPU_DEFAULTS)

    def _trace(
        self, arguments: Arguments, shortcut: Signature = None
    ) -> tuple[Trace | Eager, Sequence[Any]]:
        """Returns the trace for a call, and the values that its guard has read.

        If that trace serves any call with the signature `shortcut`, it becomes a recent one.
        """
        # The backend counts, because Arrays that the function makes for itself are on that one.
        key = arguments.key, id(backend_of(arguments.data))
        roots = roots_of(self._function, arguments)
        for guard, trace in self._cache.entries(key):
            if (checked := guard.check(roots)) is not None:
                if isinstance(trace, Trace) and (trace.written or trace.needs_contiguous):
                    return trace.obstacle(arguments, checked) or trace, checked
                if shortcut and isinstance(trace, Trace):
                    self._cache.note(shortcut, guard, trace)
                return trace, checked
        trace, new_guard, values = traced(self._function, arguments, self._literals)
        if isinstance(trace, Trace):
            trace = replace(trace, graph=self._cache.shared(trace.graph))
        if new_guard:
            self._cache.add(key, (new_guard, trace))
        return trace, values


def _is_array(value: object) -> TypeGuard[Array]:
    return type(value) is Array


def _run(
    trace: Trace,
    backend: ResidentBackend,
    data: list[Any],
    arguments: Iterable[Array | None],
    values: Sequence[Any],
) -> Any:
    """Runs a trace on the data of a call's arguments, and returns what the function would."""
    if trace.captured:
        backend = backend_of(data := data + trace.data(values))
    made = trace.graph.run(backend, data)
    if (numbers := trace.plain_results) is not None:
        return trees.build(trace.returned, [made[number] for number in numbers], {})
    return _with_effects(trace, [*arguments], made, values)


def _with_effects(
    trace: Trace, arguments: Sequence[Array | None], made: list[Array], values: Sequence[Any]
) -> Any:
    """Does what the function does beside computing the Arrays `made`, and returns its result."""
    for position in (*trace.checks, *(position for _, position in trace.written)):
        made[position]._stored().settle()

    def found(route: Route) -> Array:
        array: Array = route.follow(arguments, made, values)
        return array

    for route, position in trace.written:
        writing.write(found(route), made[position], is_fresh=True)
    for array, route in sorted(trace.stored, key=lambda each: len(each[1].steps)):
        if route.kind is Kind.RESULT and not route.steps:
            array._take_over(made[route.key])
            made[route.key] = cast(Array, array)
        else:
            view = found(route)
            array._take_over(view.reshape(view.shape))

    def result(leaf: object) -> object:
        if isinstance(leaf, Output):
            return to_host(made[leaf.number], leaf.port)
        return found(leaf) if isinstance(leaf, Route) else leaf

    return trees.build(trace.returned, [result(leaf) for leaf in trace.leaves], {})


class _Cache:
    """A function's traces and graphs. No lock is held while the user's code runs."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, list[_Entry]] = OrderedDict()
        self._lock = threading.RLock()
        self.recent: dict[Signature, tuple[Guard, Trace]] = {}
        """Some of those traces, by a signature that takes far less time to find."""
        self.shared: Callable[[Graph], Graph] = lru_cache(CACHED_SIGNATURES)(lambda graph: graph)
        """Returns an earlier graph that equals the given one, and so has its plans already."""

    def entries(self, key: Hashable) -> list[_Entry]:
        """Returns the traces for a signature, newest first."""
        with self._lock:
            if entries := self._entries.get(key, []):
                self._entries.move_to_end(key)
            return entries

    def note(self, signature: Signature, guard: Guard, trace: Trace) -> None:
        """Makes a trace the recent one of a signature."""
        if len(self.recent) >= CACHED_SIGNATURES:
            self.recent.clear()
        self.recent[signature] = guard, trace

    def add(self, key: Hashable, entry: _Entry) -> None:
        """Keeps a trace, and drops the oldest that exceed a limit."""
        with self._lock:
            self.recent.clear()
            older = self._entries.pop(key, [])[: CACHED_STATES - 1]
            while sum(_captured_bytes(trace) for _, trace in older) > CACHED_BYTES:
                older.pop()
            self._entries[key] = [entry, *older]
            if len(self._entries) > CACHED_SIGNATURES:
                self._entries.popitem(last=False)


def _captured_bytes(trace: Trace | Eager) -> int:
    captured = trace.captured if isinstance(trace, Trace) else ()
    return sum(data.nbytes for data in captured if not isinstance(data, int))


def compile(function: Callable[P, R]) -> Compiled[P, R]:
    """Returns a function that gives the same results as a plan, with elementwise chains fused.

    Arrays, NumPy values, bytes and lists of numbers are data. The function itself runs again only
    for new shapes, types or other arguments, or when something that it reads from outside has
    changed or cannot be checked. Raises VyreError if `function` is not callable.
    """
    if not callable(function):
        raise VyreError(f"vyre.compile got {function!r:.80}", "pass a function")
    return Compiled(function)
