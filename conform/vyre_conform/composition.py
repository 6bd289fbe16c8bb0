"""The composition theorems: fusing a chain, or rewriting it by a law, keeps its result."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import vyre
from vyre.lang.definition import Definition, Law
from vyre_conform import witnesses
from vyre_conform.cases import input_types
from vyre_conform.laws import function

_Chain = Callable[..., Any]


def broken_theorems(op: Definition) -> list[str]:
    """Those that fail for an op, in its default types, on the current backend."""
    settings = op.settle({})
    if not op.elementwise and op.behaviour != "reductive":
        return []
    types, f = input_types(op, settings), function(op, settings)
    args = [vyre.asarray(column) for column in witnesses.operands(types, 1000, op.boundary_values)]

    def around(middle: _Chain) -> _Chain:
        def chain(first: vyre.Array, *rest: vyre.Array) -> vyre.Array:
            inner = ~first if first.dtype.kind != "f" else first
            result: vyre.Array = middle(inner, *rest)
            return ~result if result.dtype.kind != "f" else result

        return chain

    theorems = [("a fused chain equals its steps", f, f)]
    theorems += [
        each
        for law in op.laws
        if op.elementwise
        for each in _rewrites(law, f, types[0], len(types))
    ]
    return [
        name
        for name, before, after in theorems
        if bytes(vyre.compile(around(before))(*args)) != bytes(around(after)(*args))
    ]


def _rewrites(
    law: Law, f: _Chain, type: vyre.ir.Type, arity: int
) -> Iterator[tuple[str, _Chain, _Chain]]:
    """What a law lets a planner do: a chain, and the shorter one that replaces it."""
    e = type.lanes(type.wrap(law.element or 0))[0]

    def with_element(a: Any, _: Any) -> Any:
        return f(e, a) if law.name.startswith("Left") else f(a, e)

    match law.name.removeprefix("Left").removeprefix("Right"):
        case "Commutative":
            yield "swapping commutative operands", f, lambda a, b: f(b, a)
        case "Identity":
            yield "dropping an identity", with_element, lambda a, _: a
        case "Absorbing":
            yield (
                "short-circuiting an absorbing element",
                with_element,
                lambda a, _: vyre.asarray(np.full(a.shape, e)),
            )
        case "Involution":
            yield "cancelling an involution", lambda a: f(f(a)), lambda a: a
        case "Idempotent" if arity == 1:
            yield "collapsing an idempotent op", lambda a: f(f(a)), f
        case "Idempotent":
            yield "collapsing an idempotent op", lambda a, _: f(a, a), lambda a, _: a
        case "Bounded":
            yield (
                "carrying a bound",
                lambda *args: f(*args) <= law.high,
                lambda *args: (r := f(*args)) == r,
            )
