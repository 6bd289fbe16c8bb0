"""Lets vyre.compile see what a function does with Arrays that have values, while it traces it."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, Protocol

from vyre.backends.protocol import ResidentBackend
from vyre.calls.aliases import Step
from vyre.plan.graph import Call
from vyre.spec.definition import Port


class Observer(Protocol):
    """Is told of every op call and every download in its thread or task."""

    backend: ResidentBackend
    """The one on which the traced call runs."""

    def called(self, call: Call, operands: Sequence[object], results: Sequence[Any]) -> None:
        """An op has run, or has joined a graph."""

    def returned(self, result: Any, port: Port) -> None:
        """An op's function, and not an operator, is about to return this."""

    def viewed(self, view: Any, of: Any, step: Step) -> None:
        """A view op has given a result, which is an alias unless it is a copy."""

    def writes(self, base: Any) -> None:
        """An Array that is no view is about to get other values."""

    def refused(self) -> None:
        """An array has been asked for values, or for a length, that it does not have."""

    def give_up(self, reason: str) -> None:
        """Only the data can tell how to go on. `reason` completes "the function ..."."""

    def read(self, array: Any) -> None:
        """An array's elements are going to the host."""


current_observer: ContextVar[Observer | None] = ContextVar("vyre_observer", default=None)
