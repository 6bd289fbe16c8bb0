"""What the symbolic executor needs from a representation of the IR's values."""

from collections.abc import Sequence
from typing import Any, Protocol

from vyre.ir import Apply, Type


class NotSymbolic(Exception):
    """The code has a construct that is not modelled, or is too long to unroll."""


class Encoding(Protocol):
    """Represents each value as a term. It raises NotSymbolic for an operator that it lacks."""

    def literal(self, value: int, type: Type) -> Any:
        """Returns the term for a literal."""

    def unknown(self, type: Type) -> Any:
        """Returns a new term that may be any value of a type."""

    def operator(self, expr: Apply, args: Sequence[Any]) -> Any:
        """Returns the term for an IR operator applied to these terms."""
