"""Runs a function on stand-ins, and decides whether what it did can serve for later calls."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import is_
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from vyre.array.array import Array
from vyre.array.compiler import trees
from vyre.array.compiler.arguments import Arguments
from vyre.array.compiler.bytecode import WHOLE, Path, mentions
from vyre.array.compiler.graphs import Graph, separated
from vyre.array.compiler.guards import Guard, constant_key
from vyre.array.compiler.literals import LiteralTest
from vyre.array.compiler.recorder import Recorder
from vyre.array.compiler.stand_ins import HostStandIn, NeedsEagerCall, SequenceStandIn
from vyre.array.compiler.state import State, outside_state
from vyre.calls import dlpack, exchange
from vyre.calls.observing import current_observer
from vyre.calls.resident import Resident
from vyre.errors import VyreError
from vyre.plan.graph import Leaf, Node, Result, calls_behind, leaves
from vyre.runtime.storage import Data, Storage
from vyre.spec.definition import Port

EAGER_FIX = "pass Arrays for data and tuples for constants, and return new values"


class Output(NamedTuple):
    """Stands for a result of the graph among the values that a function returns."""

    number: int
    port: Port | None
    is_array: bool
    """Whether the caller gets an Array, and not a host value."""


@dataclass(frozen=True)
class Trace:
    """What one run of a function did."""

    graph: Graph
    captured: Sequence[Data | int]
    """For each input after the arguments: its data, or their position among the guard's values."""
    returned: trees.Tree
    leaves: Sequence[object]
    stored: Sequence[Resident] = ()
    """Stand-ins that the function has kept. They are the last results of the graph."""

    @cached_property
    def checks(self) -> range:
        """The positions of results that the function left unused, but that may hold an error."""
        returned = sum(isinstance(leaf, Output) for leaf in self.leaves)
        return range(returned, len(self.graph.results) - len(self.stored))

    def data(self, values: Sequence[Any]) -> list[Data]:
        """Returns the data of the inputs after the arguments, given the guard's values."""
        return [values[each] if isinstance(each, int) else each for each in self.captured]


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
    recorder = Recorder(state.arrays if state else ())
    try:
        if state and _tests_host_types(state, arguments):
            raise NeedsEagerCall("tests the type of an argument that is on the host")
        inputs, results, returned, found = _run(function, arguments, recorder)
    except NeedsEagerCall as need:
        # The function has run in part, and may run again only if that has left no mark.
        if state is None or not state.is_unchanged():
            problem = f"vyre.compile got a function that {need} and has other side effects"
            raise VyreError(problem, EAGER_FIX) from None
        return Eager(str(need)), state.guard, state.values
    stored, is_literal = recorder.survivors(), literals(state.values if state else [function])
    # Each call must make its own copy of a mutable result, and store the arrays that it computes.
    is_pure = all(type(leaf) is Output or constant_key(leaf) is not None for leaf in found)
    is_pure &= not any(isinstance(array._source, Result) for array in stored)
    if state and is_pure and state.is_unchanged():
        graph, data = separated(inputs, results, recorder.origin, is_literal)
        # On CUDA, another library may share an Array's memory and write to it.
        if all(exchange.device_of(each)[0] == dlpack.CPU for each in recorder.downloaded):
            guard = state.guard.with_identity({state.arrays[x]: x for x in recorder.downloaded})
            captured = [state.arrays.get(x, x) if isinstance(x, Storage) else x for x in data]
            return Trace(graph, captured, returned, found), guard, state.values
    graph, data = separated(
        inputs, [*results, *map(_node_of, stored)], lambda node: node, is_literal
    )
    return Trace(graph, data, returned, found, stored), None, ()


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


def _run(
    function: Callable[..., Any], arguments: Arguments, recorder: Recorder
) -> tuple[list[Leaf], list[Node], trees.Tree, list[Any]]:
    """Returns the graph's inputs and results, and the structure and leaves of what is returned."""
    stand_ins, values, containers = arguments.stand_ins()
    recorder.watch([each for each in stand_ins if type(each) in (Array, HostStandIn)])
    inputs = [each._source for each in stand_ins if isinstance(each._source, Leaf)]
    before = [(each, trees.contents(each)) for each in containers.values()]
    count = len(values) - len(arguments.names)
    token = current_observer.set(recorder)
    try:
        value = function(*values[:count], **dict(zip(arguments.names, values[count:], strict=True)))
    finally:
        current_observer.reset(token)
    if not all(_is_same(trees.contents(each), contents) for each, contents in before):
        raise NeedsEagerCall("changes an argument in place")
    returned, found = trees.flatten(value, _is_rebuilt, lambda _: False)
    has_arrays = any(slot.cls is Array for slot in arguments.slots.values())
    results: list[Node] = []
    for index, leaf in enumerate(found):
        if isinstance(leaf, SequenceStandIn) and isinstance(leaf._source, Leaf):
            raise NeedsEagerCall("returns a list or bytes argument")
        if isinstance(leaf, Array):
            node = _node_of(leaf)
            port = node.port if isinstance(node, Result) else None
            found[index] = Output(len(results), port, has_arrays or _is_array(node))
            results.append(node)
    if recorder.has_refused:
        raise NeedsEagerCall("catches the error that an array has no values")
    used = {*calls_behind(results)}
    results += [Result(call) for call in recorder.checks if call not in used]
    return inputs, results, returned, found


def _node_of(array: Resident) -> Node:
    source = array._source
    return Leaf(array._meta, source) if isinstance(source, Storage) else source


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
