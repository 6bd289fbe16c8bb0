"""A row says how each library does one piece of work."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from vyre_tools.bench.workloads import Work

Call = Callable[..., Any]
"""Takes the library's module, then the operands."""


@dataclass(frozen=True)
class Prepared:
    """An entry that first puts its operands in a form of its own, which is not timed."""

    prepare: Callable[..., Callable[[], Any]]
    """Takes what a Call does, and gives the call to time."""
    interpret: Callable[[Any], Any] = lambda result: result
    """Turns that call's result into the row's."""


Entry = Call | Prepared


@dataclass(frozen=True)
class Row:
    """Unless the work says what to expect, the last of `entries` gives the result to match."""

    name: str
    work: Callable[[int], Work]
    entries: Mapping[str, Entry]
    headline: bool = True
    transfer: str | None = None
    """"upload" or "download", if the row times only that."""
    needs: str | None = None
    """A module of the extra `bench`, without which there is no data or nothing to check against."""
    comparable: Callable[[Any], Any] = lambda result: result
    """What is compared of each entry's result."""
    inexact: tuple[str, ...] = ()
    """The entries that need only come within a thousandth."""
    calls: int = 1
    """How many times the usual number of calls a sample has, for work that is over very soon."""
    crossover_only: Mapping[str, Entry] = field(default_factory=dict)
    """Entries of the CPU that race only for the crossover: some need minutes at full size."""


def same(function: Callable[..., Any], *peers: str) -> dict[str, Entry]:
    """Entries for libraries that all spell the work alike."""
    return dict.fromkeys(peers, lambda _, *operands: function(*operands))
