"""The graph of op calls that the planner works on. It knows shapes and types, and no data."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from vyre.ir import Type
from vyre.lang.definition import Definition, Port, Setting
from vyre.runtime.storage import Data

Settings = tuple[tuple[str, Setting], ...]


UNKNOWN = -1
"""The extent that the data decide, until they have."""


class Meta(NamedTuple):
    """An array without its contents."""

    type: Type
    shape: tuple[int, ...]

    @property
    def known(self) -> bool:
        """Whether the whole shape is."""
        return UNKNOWN not in self.shape

    def holding(self, nbytes: int) -> Meta:
        """The same, with the extent that was unknown as so many bytes show it."""
        extent = nbytes // (-self.nbytes or 1)
        return Meta(self.type, tuple(extent if each == UNKNOWN else each for each in self.shape))

    @property
    def size(self) -> int:
        """How many elements it has."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """How many bytes they take."""
        return self.size * self.type.size

    def __str__(self) -> str:
        return f"{self.type}[{', '.join(map(str, self.shape))}]".replace(str(UNKNOWN), "?")


@dataclass(frozen=True, eq=False)
class Leaf:
    """An array that no op of the graph makes: an argument, or `data` that was at hand."""

    meta: Meta
    data: Data | None = None


@dataclass(frozen=True, eq=False)
class Scalar:
    """An operand of an elementwise op that is one host value: a constant, or else a parameter."""

    meta: Meta
    value: int | None = None


@dataclass(frozen=True, eq=False)
class Call:
    """A call of an op. Calls are numbered as they are made, so arguments come before their uses."""

    op: Definition
    settings: Settings
    parameters: tuple[tuple[str, int], ...]
    args: tuple[Node, ...]
    results: tuple[Meta, ...]
    number: int = field(default_factory=count().__next__)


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
        """The output of the op that it is."""
        return self.call.op.outputs_for(dict(self.call.settings))[self.index]


Node = Leaf | Scalar | Result
