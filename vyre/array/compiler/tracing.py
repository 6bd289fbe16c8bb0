"""Runs a function on stand-ins, and decides whether what it did can serve for later calls."""

import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import is_
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from vyre.array.array import Array
from vyre.array.compiler import trees
from vyre.array.compiler.arguments import Arguments
from vyre.array.compiler.bytecode import WHOLE, Path, mentions
from vyre.array.compiler.exits import Exit, Kind, Route, Router, exit_of, node_of, overlap
from vyre.array.compiler.graphs import Graph, separated
from vyre.array.compiler.guards import Guard, constant_key
from vyre.array.compiler.literals import LiteralTest
from vyre.array.compiler.recorder import Recorder
from vyre.array.compiler.stand_ins import HostStandIn, NeedsEagerCall, SequenceStandIn
from vyre.array.compiler.state import State, outside_state
from vyre.calls.calling import backend_of
from vyre.calls.observing import current_observer
from vyre.calls.resident import Resident
from vyre.errors import VyreError
from vyre.plan.graph import Leaf, Node, Result, calls_behind, leaves
from vyre.runtime.storage import Data, Storage
from vyre.spec.definition import Port

EAGER_FIX = "pass Arrays for data and tuples for constants, and return new values"
_OVERLAPS = "writes to an Array whose memory it also gets in another way"
_REGROUPS = "reshapes an argument that is not contiguous, and writes or returns that"
_PLACED = "returns or keeps a view whose position the data decide, and its base can be seen too"
_NO_GRAPH = Graph(None, (), ())


class _NeedsEagerCallNow(NeedsEagerCall):
    """The cause is the memory of this call's Arrays, so a later call may be traced."""


class Output(NamedTuple):
    """Stands for a result of the graph that the caller gets as a host value."""

    number: int
    port: Port | None


@dataclass(frozen=True)
class Trace:
    """What one run of a function did."""

    graph: Graph
    captured: Sequence[Data | int]
    """For each input after the arguments: its data, or their position among the guard's values."""
    returned: trees.Tree
    leaves: Sequence[object]
    """What it returns, with an Output or a Route for each array."""
    checks: Sequence[int]
    """The positions of results that the function left unused, but that may hold an error."""
    written: Sequence[tuple[Route, int]]
    """Each Array that it has written to, with the position of the result that it then held."""
    needs_contiguous: bool
    """Whether it holds only for contiguous arguments, as its stand-ins are."""
    outside: Sequence[int] = ()
    """The position of each captured Array among the guard's values."""
    stored: Sequence[tuple[Resident, Route]] = ()
    """Stand-ins that the function has kept."""

    @cached_property
    def plain_results(self) -> list[int] | None:
        """The position of each leaf among the graph's results, if a call only returns those."""
        routes = [x for x in self.leaves if isinstance(x, Route) and not (x.steps or x.is_variable)]
        numbers = [each.key for each in routes if each.kind is Kind.RESULT]
        has_effects = self.checks or self.written or self.stored
        return None if has_effects or len(numbers) < len(self.leaves) else numbers

    def data(self, values: Sequence[Any]) -> list[Data]:
        """Returns the data of the inputs after the arguments, given the guard's values."""
        return [values[each] if isinstance(each, int) else each for each in self.captured]

    def obstacle(self, arguments: Arguments, values: Sequence[Any]) -> "Eager | None":
        """Says why a call on these Arrays would share memory in another way, if it would."""
        targets = [route.follow(arguments.arrays, (), values) for route, _ in self.written]
        given, captured = arguments.given(), [values[k] for k in self.outside]
        is_both = any(x is y for x in targets for y in given if any(y is z for z in captured))
        if is_both or overlap(targets, [*given, *captured]):
            return Eager(_OVERLAPS)
        if self.needs_contiguous and not all(each._is_contiguous() for each in given):
            return Eager(_REGROUPS)
        return None


class Eager(NamedTuple):
    """The function must be called as it is. `reason` completes "the function ..."."""

    reason: str


def roots_of(function: Callable[..., Any], arguments: Arguments) -> list[object]:
    """Returns the objects that a guard starts from."""
    return [function, *arguments.objects.values()]


def traced(
    function: Callable[..., Any],
    arguments: Arguments,
    literals: Callable[[Iterable[object]], LiteralTest],
) -> tuple[Trace | Eager, Guard | None, Sequence[Any]]:
    """Returns what a call does, the guard under which that holds again, and the guard's values.

    There is no guard if the function must be traced for each call.
    """
    uses = [[WHOLE], *_uses_of_objects(function, arguments)]
    state = outside_state(roots_of(function, arguments), uses, set(_classes(arguments.tree)))
    recorder = Recorder(state.arrays if state else (), backend_of(arguments.data))
    try:
        if state and _tests_host_types(state, arguments):
            raise NeedsEagerCall("tests the type of an argument that is on the host")
        run = _run(function, arguments, recorder)
        trace, results = _routed(run, recorder)
        _require_separate(trace, arguments, recorder)
    except NeedsEagerCall as need:
        # The function has run in part, and may run again only if that has left no mark.
        if state is None or not state.is_unchanged():
            problem = f"vyre.compile got a function that {need} and has other side effects"
            raise VyreError(problem, EAGER_FIX) from None
        guard = None if isinstance(need, _NeedsEagerCallNow) else state.guard
        return Eager(str(need)), guard, state.values
    finally:
        recorder.forget_views()
    is_literal = literals(state.values if state else [function])
    if state and state.is_unchanged() and (again := _reusable(trace, state)):
        graph, data = separated(run.inputs, results, recorder.origin, is_literal)
        if not recorder.has_read_shared_memory():
            guard = state.guard.with_identity({state.arrays[x]: x for x in recorder.downloaded})
            captured = [state.arrays.get(x, x) if isinstance(x, Storage) else x for x in data]
            return replace(again, graph=graph, captured=captured), guard, state.values
    graph, data = separated(run.inputs, results, lambda node: node, is_literal)
    return replace(trace, graph=graph, captured=data), None, ()


def _routed(run: "_Run", recorder: Recorder) -> tuple[Trace, list[Node]]:
    """Returns a trace for this one call, still without its graph, and that graph's results."""
    router, kept = Router(run.arguments), recorder.survivors()
    outside = [weakref.ref(x) for x in kept if not x._alias and isinstance(x._source, Storage)]
    outside += (weakref.ref(x) for x in kept if x._alias and not x._alias.made_by)
    exits = [*(x for x in run.leaves if isinstance(x, Exit)), *map(exit_of, kept)]
    seen = [*run.arguments, *outside, *(each.root for each in exits)]
    if any(x.placed_in is each for x in exits for each in seen if x.placed_in):
        raise NeedsEagerCall(_PLACED)
    found = [
        router.route(leaf, outside)
        if isinstance(leaf, Exit)
        else Output(router.add(leaf.node), leaf.port)
        if isinstance(leaf, _OnHost)
        else leaf
        for leaf in run.leaves
    ]
    writes = [(router.route(x, outside), x.node) for x in run.written if _is_seen(x, run, outside)]
    written = [(route, router.add(node)) for route, node in writes]
    stand_ins = (x for x in kept if not any(each() is x for each in outside))
    stored = [(x, router.route(exit_of(x), outside)) for x in stand_ins]
    used = {*calls_behind(router.results)}
    checks = [router.add(Result(call)) for call in recorder.checks if call not in used]
    trace = Trace(_NO_GRAPH, (), run.returned, found, checks, written, run.needs_contiguous)
    return replace(trace, stored=stored), router.results


def _is_seen(exit: Exit, run: "_Run", outside: Sequence[object]) -> bool:
    """Returns whether an Array that was written to is an argument, or has outlived the function."""
    return any(each is exit.root for each in (*run.arguments, *outside))


def _require_separate(trace: Trace, arguments: Arguments, recorder: Recorder) -> None:
    """A stand-in has memory of its own, so no write may pass between its Array and another."""
    targets = [(route, route.follow(arguments.arrays, (), ())) for route, _ in trace.written]
    read = [array for each in recorder.operands if (array := each()) is not None]
    for route, target in targets:
        others = read if route.kind is Kind.ARGUMENT else arguments.given()
        if any(each._base is target._base for each in others):
            raise _NeedsEagerCallNow(_OVERLAPS)
    if eager := trace.obstacle(arguments, ()):
        raise _NeedsEagerCallNow(eager.reason)


def _reusable(trace: Trace, state: State) -> Trace | None:
    """Returns the trace with routes through the guard's values, unless it cannot serve again.

    Each call must make its own copy of a mutable result, and store the arrays that it computes.
    """
    positions = {id(state.values[k]): k for k in state.captured()}
    routes = [*(x for x in trace.leaves if isinstance(x, Route)), *(x for x, _ in trace.written)]
    fixed = [route.key for route in routes if route.kind is Kind.FIXED]
    targets = [route.key for route, _ in trace.written if route.kind is Kind.FIXED]
    if (
        any(route.steps or isinstance(x._source, Result) for x, route in trace.stored)
        or not all(type(x) in (Output, Route) or constant_key(x) is not None for x in trace.leaves)
        or not all(id(each) in positions for each in fixed)
        or overlap(targets, [state.values[k] for k in positions.values()])
    ):
        return None

    def guarded(leaf: Any) -> Any:
        is_fixed = isinstance(leaf, Route) and leaf.kind is Kind.FIXED
        return Route(Kind.CAPTURED, positions[id(leaf.key)], leaf.steps) if is_fixed else leaf

    found, written = [*map(guarded, trace.leaves)], [(guarded(x), k) for x, k in trace.written]
    return replace(trace, leaves=found, written=written, outside=[*positions.values()], stored=())


def _uses_of_objects(function: object, arguments: Arguments) -> list[Collection[Path]]:
    """Returns how the function uses each argument that is an object."""
    uses: dict[trees.Tree, Collection[Path]] = {}
    if isinstance(function, FunctionType) and isinstance(arguments.tree, trees.Branch):
        code, values = function.__code__, arguments.tree.children
        count = len(values) - len(arguments.names)
        bound = dict(zip(code.co_varnames[: code.co_argcount], values[:count], strict=False))
        keywords = code.co_varnames[
            code.co_posonlyargcount : code.co_argcount + code.co_kwonlyargcount
        ]
        named = zip(arguments.names, values[count:], strict=True)
        bound |= {name: value for name, value in named if name in keywords}
        uses = {value: mentions(code).variables.get(name, ()) for name, value in bound.items()}
    return [uses.get(index, [WHOLE]) for index in arguments.objects]


def _classes(tree: trees.Tree) -> Iterator[type]:
    if isinstance(tree, trees.Branch):
        yield tree.cls
        for child in tree.children:
            yield from _classes(child)


def _tests_host_types(state: State, arguments: Arguments) -> bool:
    """Returns whether the function may ask if an argument is, say, a list: its stand-in is not."""
    found = set(map(id, state.values))
    telling: set[type] = set()
    for slot in arguments.slots.values():
        # The class of a NumPy scalar is left out, since code names that as a dtype.
        classes = slot.cls.__mro__[issubclass(slot.cls, np.generic) :]
        telling |= {*classes} ^ {*Array.__mro__}
    if telling and id(np.isscalar) in found:
        return True
    return bool(found & {id(isinstance), id(type)} and found & set(map(id, telling)))


class _OnHost(NamedTuple):
    node: Node
    port: Port | None


class _Run(NamedTuple):
    """What a function has done with its stand-ins. It keeps none of them alive."""

    inputs: list[Leaf]
    arguments: list[weakref.ref[Resident] | None]
    returned: trees.Tree
    leaves: list[object]
    written: list[Exit]
    needs_contiguous: bool


def _run(function: Callable[..., Any], arguments: Arguments, recorder: Recorder) -> _Run:
    stand_ins, values, containers = arguments.stand_ins()
    recorder.watch([each for each in stand_ins if type(each) in (Array, HostStandIn)])
    inputs = [each._source for each in stand_ins if isinstance(each._source, Leaf)]
    before = [(each, trees.contents(each)) for each in containers.values()]
    count = len(values) - len(arguments.names)
    token = current_observer.set(recorder)
    try:
        value = function(*values[:count], **dict(zip(arguments.names, values[count:], strict=True)))
        returned, found = trees.flatten(value, _is_rebuilt, lambda _: False)
        found = [_as_leaf(each, has_arrays=bool(arguments.given())) for each in found]
    finally:
        current_observer.reset(token)
        written = recorder.undo_writes()
    if not all(_is_same(trees.contents(each), contents) for each, contents in before):
        raise NeedsEagerCall("changes an argument in place")
    if recorder.has_refused:
        raise NeedsEagerCall("catches the error that an array has no values")
    exits = (*written, *(each for each in found if isinstance(each, Exit)))
    recorder.watch([root for each in exits if (root := each.root()) is not None])
    written += (exit_of(x) for x, y in zip(stand_ins, inputs, strict=True) if x._source is not y)
    references: list[Any] = [weakref.ref(x) if type(x) is Array else None for x in stand_ins]
    return _Run(inputs, references, returned, found, written, recorder.needs_contiguous())


def _as_leaf(value: object, *, has_arrays: bool) -> object:
    if isinstance(value, SequenceStandIn) and isinstance(value._source, Leaf):
        raise NeedsEagerCall("returns a list or bytes argument")
    if not isinstance(value, Array):
        return value
    if value._base._before_write:
        raise NeedsEagerCall("returns what NumPy would give as a view of an array on the host")
    if has_arrays or type(value) is Array or _is_array(node := node_of(value)):
        return exit_of(value)
    return _OnHost(node, node.port if isinstance(node, Result) else None)


def _is_same(now: Any, before: Any) -> bool:
    return (
        now[0] == before[0] and len(now[1]) == len(before[1]) and all(map(is_, now[1], before[1]))
    )


def _is_rebuilt(value: object) -> bool:
    """Returns whether a returned container is built again for each call."""
    is_plain = type(value) in (dict, list, tuple)
    return is_plain or trees.holds(value, lambda each: isinstance(each, Array), set())


def _is_array(node: Node) -> bool:
    """Returns whether an eager call on host values would give this result as an Array."""
    return bool(node.meta.domain) or any(isinstance(x.data, Storage) for x in leaves([node]))
