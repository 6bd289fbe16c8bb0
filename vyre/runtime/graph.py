"""The graph of op calls that the planner works on. It knows shapes and types, and no data."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from vyre.ir import Type
from vyre.lang.definition import Definition, Setting
from vyre.runtime.storage import Data

Settings = tuple[tuple[str, Setting], ...]


class Meta(NamedTuple):
    """An array without its contents."""

    type: Type
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        """How many elements it has."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """How many bytes they take."""
        return self.size * self.type.size

    def __str__(self) -> str:
        return f"{self.type}[{', '.join(map(str, self.shape))}]"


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


Node = Leaf | Scalar | Result
