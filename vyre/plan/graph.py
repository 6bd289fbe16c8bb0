"""The graph of op calls that the planner works on. It knows shapes and types, and no data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from vyre.ir import Type
from vyre.spec.definition import Definition, Port, Setting
from vyre.spec.domains import Domain
from vyre.spec.layouts import UNKNOWN, Arguments

Settings = tuple[tuple[str, Setting], ...]


class Meta(NamedTuple):
    """The type, shape and domain of an array. One of plain numbers has no domain."""

    type: Type
    shape: tuple[int, ...]
    domain: Domain | None = None

    @property
    def known(self) -> bool:
        """Whether every extent is known. The data may decide one, as for a filter."""
        return UNKNOWN not in self.shape

    def holding(self, nbytes: int) -> Meta:
        """Returns it with its unknown extent worked out from the array's size in bytes."""
        others = math.prod([e for e in self.shape if e != UNKNOWN]) * self.type.size
        extent = nbytes // max(others, 1)
        shape = tuple([extent if e == UNKNOWN else e for e in self.shape])
        return Meta(self.type, shape, self.domain)

    @property
    def size(self) -> int:
        """How many elements it has."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """How many bytes its elements take."""
        return self.size * self.type.size

    def __str__(self) -> str:
        extents = ", ".join(map(str, self.shape)).replace(str(UNKNOWN), "?")
        return f"{self.domain or self.type}[{extents}]"


@dataclass(frozen=True, eq=False)
class Leaf:
    """An input of the graph: an argument, or an array whose `data` the trace captured."""

    meta: Meta
    data: Any = None


@dataclass(frozen=True, eq=False)
class Scalar:
    """An operand of an elementwise op that is one number. With no `value`, each call gives it."""

    meta: Meta
    value: int | None = None
    is_literal: bool = False
    """Whether the value is compiled into the program. Otherwise it is a parameter."""


@dataclass(frozen=True, eq=False)
class Call:
    """A call of an op. Calls are numbered as they are made, so arguments come before their uses."""

    op: Definition
    settings: Settings
    parameters: Arguments
    args: tuple[Node, ...]
    results: tuple[Meta, ...]
    number: int = field(default_factory=count().__next__)

    @property
    def is_view(self) -> bool:
        """Whether its result is another view of its operand's memory."""
        return self.op.behaviour == "view" and not isinstance(self.args[0], Scalar)

    @property
    def domain(self) -> Domain | None:
        """The domain in which it computes."""
        return self.op.domain or next(filter(None, (arg.meta.domain for arg in self.args)), None)


@dataclass(frozen=True)
class Result:
    """One output of a call."""

    call: Call
    index: int = 0

    @property
    def meta(self) -> Meta:
        """Its type and shape."""
        return self.call.results[self.index]

    @property
    def port(self) -> Port:
        """The op's declaration of this output."""
        return self.call.op.outputs_for(dict(self.call.settings))[self.index]


Node = Leaf | Scalar | Result


def leaves(results: Sequence[Node]) -> list[Leaf]:
    """Returns the inputs that the results depend on."""
    nodes = (*results, *(arg for call in calls_behind(results) for arg in call.args))
    return [node for node in nodes if isinstance(node, Leaf)]


def calls_behind(results: Sequence[Node]) -> list[Call]:
    """Returns the calls that the results depend on, in the order in which they were made."""
    found: set[Call] = set()
    pending = list(results)
    while pending:
        node = pending.pop()
        if isinstance(node, Result) and node.call not in found:
            found.add(node.call)
            pending += node.call.args
    return sorted(found, key=lambda call: call.number)


def operands_of(calls: Sequence[Call]) -> list[Node]:
    """Returns the arrays that a group of calls takes from outside the group."""
    made = {Result(call) for call in calls}
    args = dict.fromkeys(arg for call in calls for arg in call.args)
    return [arg for arg in args if arg not in made and not isinstance(arg, Scalar)]
