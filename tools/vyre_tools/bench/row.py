"""A row of the benchmark: one task, and how each library performs it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from vyre_tools.bench.workloads import Work

RIVALS = ("CuPy", "PyTorch", "NumPy")
EVERYONE = ("vyre", *RIVALS)

Call = Callable[..., Any]
"""Takes the library's module, then the operands."""


@dataclass(frozen=True)
class Prepared:
    """An entry that first converts its operands to its own format, which is not timed."""

    prepare: Callable[..., Callable[[], Any]]
    """Takes the same arguments as a Call, and returns the function to time."""
    interpret: Callable[[Any], Any] = lambda result: result
    """Turns that call's result into the row's."""


Entry = Call | Prepared


@dataclass(frozen=True)
class Row:
    """One task. Unless its work has an expected result, the last of `entries` provides that."""

    name: str
    work: Callable[[int], Work]
    entries: Mapping[str, Entry]
    headline: bool = True
    transfer: str | None = None
    """"upload" or "download", if the row times only that."""
    needs: str | None = None
    """A module of the extra `bench` that the row needs, for its data or its expected result."""
    comparable: Callable[[Any], Any] = lambda result: result
    """Converts each entry's result to the form in which it is compared."""
    inexact: tuple[str, ...] = ()
    """The entries whose results need only be within a relative error of 0.001."""
    calls: int = 1
    """A multiplier for the number of calls in a sample, for very short work."""
    crossover_only: Mapping[str, Entry] = field(default_factory=dict)
    """CPU entries that are timed only for the crossover, since some take minutes at full size."""


def same(function: Callable[..., Any], *peers: str) -> dict[str, Entry]:
    """Returns the same entry for each of several libraries."""
    return dict.fromkeys(peers, lambda _, *operands: function(*operands))
