"""Where a view lies in the array that it was taken from, so that a write shows through both.

Only a base holds memory. A view keeps a Storage or a node for its part of that, and takes it again
after each write to the base.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from vyre.plan import views
from vyre.plan.graph import Call, Meta, Node
from vyre.plan.launches import Buffer, Strides, Value, whole
from vyre.runtime.storage import Storage
from vyre.spec.definition import Definition
from vyre.spec.formula_functions import contiguous_strides
from vyre.spec.layouts import Arguments

PARTS = ("complex.real", "complex.imag")
"""The ops whose result is a view too. It keeps a copy of its part of each element."""
_ANY_BASE = 1 << 63
"""More elements than a base can have."""


class Place(NamedTuple):
    """The position of a view's first element among those of its base, and its strides there."""

    first: int
    strides: Strides


class Step(NamedTuple):
    """A call of a view op, without its operand."""

    op: Definition
    named: Mapping[str, object]


@dataclass(eq=False, slots=True, weakref_slot=True)
class Alias:
    """What makes an array a view."""

    base: Any
    place: Place | None
    """None inside vyre.compile, if it depends on a length or a position that the data decide."""
    is_read_only: bool
    source: Storage | Node | None
    """None once the base has been written."""
    take: Callable[[Any, tuple[int, ...], Place], Storage | Node] | None
    """Returns the part of a base that has a shape and a place."""
    part: str | None = None
    """One of PARTS, if its base is complex and it is not."""
    made_by: tuple[Any, Step] | None = None
    """While a function is traced: the array that it was taken from, and how."""


@lru_cache(4096)
def place_of_result(
    op: Definition, parameters: Arguments, operand: Meta, place: Place, result: Meta
) -> Place | None:
    """Returns the place of what a view op gives, or None if no strides can give it."""
    size = operand.type.size
    base = Value(operand._replace(shape=(_ANY_BASE,)), (whole(Buffer(_ANY_BASE * size)),))
    given = views.restrided(base, operand.shape, place.strides, place.first)
    if (view := views.result_of(Call(op, (), parameters, (), (result,)), given)) is None:
        return None
    strides = views.strides_of(view)
    return Place(view.pieces[0].offset // size + views.reach(result.shape, strides)[0], strides)


@lru_cache(1024)
def all_of(shape: tuple[int, ...]) -> Place:
    """Returns the place of a base within itself."""
    return Place(0, contiguous_strides(shape))
