"""Finds, for each call, the Arrays that a traced function returns, keeps or writes to.

Such an Array may be an argument, a captured Array, a result of the plan, or a view of any of them.
A call takes those views again, so that they share memory as they would without vyre.compile.
"""

import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from vyre.calls.aliases import Step
from vyre.calls.calling import queue
from vyre.calls.resident import Resident
from vyre.plan.graph import Leaf, Node
from vyre.runtime.storage import Storage


class Kind(Enum):
    """What the key of a Route is."""

    ARGUMENT = auto()
    """A position among the arguments that are data."""
    RESULT = auto()
    """A position among the results of the graph."""
    CAPTURED = auto()
    """A position among the guard's values."""
    FIXED = auto()
    """The Array itself, in a trace that serves one call."""


class Route(NamedTuple):
    """Where a call finds an Array, and the views that it then takes of it."""

    kind: Kind
    key: Any
    steps: tuple[Step, ...] = ()
    is_variable: bool = False
    """Whether it starts at a result that has no axes and is no scalar."""

    def follow(
        self, arguments: Sequence[Any], results: Sequence[Any], values: Sequence[Any]
    ) -> Any:
        """Returns the Array of one call."""
        among = {Kind.ARGUMENT: arguments, Kind.RESULT: results, Kind.CAPTURED: values}
        array = self.key if self.kind is Kind.FIXED else among[self.kind][self.key]
        if self.is_variable:
            array._is_variable = True
        for op, named in self.steps:
            array = queue(op, [array], named)[0]
        return array


class Exit(NamedTuple):
    """An Array at the end of a trace. It is not kept alive, so as to see if anything else does."""

    root: weakref.ref[Resident]
    node: Node
    steps: tuple[Step, ...]
    placed_in: weakref.ref[Resident] | None = None
    """The base, if the root is a view whose position the data decide. A call can only copy that."""
    is_variable: bool = False


def exit_of(array: Resident) -> Exit:
    """Follows the views that the trace has taken back to the Array that it took them of."""
    steps: tuple[Step, ...] = ()
    while array._alias and array._alias.made_by:
        array, step = array._alias.made_by
        steps = (step, *steps)
    base = weakref.ref(array._base) if array._alias and not array._alias.place else None
    is_variable = not (array.ndim or array._is_scalar)
    return Exit(weakref.ref(array), node_of(array), steps, base, is_variable)


def node_of(array: Resident) -> Node:
    """Returns what stands for an array in a graph."""
    source = array._source
    return Leaf(array._meta, source) if isinstance(source, Storage) else source


@dataclass
class Router:
    """Gives each Exit its Route, and collects the results that the graph must have for them."""

    arguments: Sequence[weakref.ref[Resident] | None]
    """For each argument that is data, its stand-in if it is an Array."""
    results: list[Node] = field(default_factory=list)
    _numbers: list[tuple[weakref.ref[Resident], int]] = field(default_factory=list)

    def add(self, node: Node) -> int:
        """Makes a node a result of the graph, and returns its position."""
        self.results.append(node)
        return len(self.results) - 1

    def route(self, exit: Exit, outside: Sequence[weakref.ref[Resident]]) -> Route:
        """`outside` has the Arrays with values that have outlived the function."""
        if (number := _position(exit.root, self.arguments)) is not None:
            return Route(Kind.ARGUMENT, number, exit.steps)
        if _position(exit.root, outside) is not None:
            return Route(Kind.FIXED, exit.root(), exit.steps)
        number = next((k for root, k in self._numbers if root is exit.root), None)
        if number is None:
            self._numbers.append((exit.root, number := self.add(exit.node)))
        return Route(Kind.RESULT, number, exit.steps, exit.is_variable)


def _position(root: object, among: Iterable[object]) -> int | None:
    """Python gives all weak references to an object as one, so they serve as its identity."""
    return next((k for k, each in enumerate(among) if each is root), None)


def overlap(targets: Iterable[Resident], others: Sequence[Resident]) -> bool:
    """Returns whether a write to one of the targets may show in an Array that is not that one."""
    return any(x._base is y._base and x is not y for x in targets for y in others)
