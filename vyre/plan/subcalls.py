"""What the ways of splitting a call into smaller ones share."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

from vyre.plan.builder import Resolver
from vyre.plan.graph import Meta
from vyre.plan.launches import Check, Value
from vyre.plan.pieces import total_bytes
from vyre.spec.definition import Definition, Setting
from vyre.spec.layouts import Arguments


class Invoke(Protocol):
    """Plans a call of an op within the plan that is being built, and returns its results."""

    def __call__(
        self,
        op: Definition,
        operands: Sequence[Value],
        settings: Mapping[str, Setting] | None = None,
        parameters: Arguments = (),
        record: int | None = None,
    ) -> list[Value]:
        """`record` is the number that the call's first record has in a larger batch."""


def appended(parts: Sequence[Value], meta: Meta, checks: Iterable[Check] = ()) -> Value:
    """Returns contiguous values, one after the other, as an array of `meta`. Nothing is copied."""
    pieces = [piece for part in parts for piece in part.pieces]
    inherited = dict.fromkeys([*checks, *(check for part in parts for check in part.checks)])
    kept = tuple(piece for piece in pieces if piece.nbytes) or (pieces[0],)
    return Value(meta.holding(total_bytes(kept)), kept, None, tuple(inherited))


def concatenated(
    halves: Sequence[Value], axis: int, meta: Meta, resolve: Resolver, invoke: Invoke
) -> Value:
    """Returns two contiguous values, joined along an axis, as an array of `meta`."""
    if math.prod(meta.shape[:axis]) == 1:
        return appended(halves, meta)
    plain = [replace(half, meta=half.meta._replace(domain=None)) for half in halves]
    (joined,) = invoke(resolve("tensor.concat@1"), plain, None, (("axis", axis),))
    return replace(joined, meta=meta)
