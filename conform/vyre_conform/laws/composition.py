"""The composition theorems: fusing a chain, or rewriting it by a law, keeps its result."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import vyre
from vyre.errors import VyreError
from vyre.ir.floats import is_float
from vyre.ir.types import Lanes
from vyre.spec.definition import Definition, Law, Setting
from vyre_conform.cases import Case, input_types, parameter_sets, witnesses
from vyre_conform.laws.formulas import function

_Chain = Callable[..., Any]


def broken_theorems(op: Definition, settings: Mapping[str, Setting]) -> list[str]:
    """Returns the names of the theorems that fail for an op on the current backend.

    Floats have no rewrites, since laws treat all NaNs as equal and a rewrite must keep every bit.
    """
    unshaped = any(each.kind == "shaping" and each.default is None for each in op.parameters)
    fuses = op.elementwise or (
        op.behaviour in ("local", "reductive") and not op.required_inputs[1:]
    )
    if unshaped or not fuses:
        return []
    types, f = input_types(op, settings), function(op, settings)
    columns = witnesses.operands(types, 1000, op.boundary_values)
    if not _takes(op, settings, columns):
        return []
    args = [*map(vyre.asarray, columns)]

    def around(middle: _Chain) -> _Chain:
        def chain(first: vyre.Array, *rest: vyre.Array) -> vyre.Array:
            return _changed(middle(_changed(first), *rest))

        return chain

    theorems = [("a fused chain equals its steps", f, f)]
    if op.elementwise and not op.domain and not types[0].floating:
        for law in op.laws:
            if law.covers(types[0]):
                theorems += _rewrites(law, f, types[0], len(types))
    return [
        name
        for name, before, after in theorems
        if bytes(vyre.compile(around(before))(*args)) != bytes(around(after)(*args))
    ]


def _takes(op: Definition, settings: Mapping[str, Setting], columns: Sequence[Lanes]) -> bool:
    """Returns whether the op's layout accepts flat operands, as a determinant's does not."""
    case = Case(settings, (), parameter_sets(op)[0], tuple(each.shape for each in columns))
    try:
        return not op.shaped or bool(case.result_shapes(op))
    except VyreError:
        return False


def _changed(array: vyre.Array) -> vyre.Array:
    """Applies some ops to fuse with. For floats, they are ones that a driver might contract."""
    if array.dtype.kind == "c":
        return array * 0.1 + 0.7
    if is_float(array.dtype):
        return (array.astype("float32") * 0.1 + 0.7).astype(array.dtype)
    return ~array.astype(array.dtype)


def _rewrites(
    law: Law, f: _Chain, type: vyre.ir.Type, arity: int
) -> Iterator[tuple[str, _Chain, _Chain]]:
    """Yields each rewrite that a law allows: its name, a chain, and the chain that replaces it."""
    e = type.lanes(type.literal(law.element or 0))[0]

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
