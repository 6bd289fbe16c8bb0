"""Simplifies a graph by the algebraic laws that are recorded as proved for its kernels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from vyre.plan.constants import folded
from vyre.plan.graph import Call, Node, Result, Scalar, calls_behind
from vyre.plan.requirements import can_fail
from vyre.spec.contracts import is_proved
from vyre.spec.definition import Law


@dataclass(frozen=True)
class Rewrite:
    """A call that a law has replaced. With no `after`, the law matched but may not be used."""

    law: str
    before: Call
    after: Node | None


def rewritten(results: Sequence[Node]) -> tuple[list[Node], list[Rewrite]]:
    """Returns the results of the simplified graph, and the rewrites that were considered."""
    replaced: dict[Node, Node] = {}
    log: list[Rewrite] = []
    earlier: dict[object, Call] = {}
    for original in calls_behind(results):
        call = replace(original, args=tuple(replaced.get(arg, arg) for arg in original.args))
        node: Node = Result(call)
        while isinstance(node, Result) and node.call.number == call.number:
            if found := _by_a_law(node.call, earlier):
                log.append(found)
            if found is None or found.after is None:
                earlier[_key(node.call, node.call.args)] = node.call
                break
            node = found.after
        replaced |= {Result(original, k): Result(call, k) for k in range(1, len(call.results))}
        replaced[Result(original)] = node
    return [replaced.get(node, node) for node in results], log


def _key(call: Call, args: Sequence[Node]) -> object:
    return call.op, call.settings, *(arg.value if isinstance(arg, Scalar) else arg for arg in args)


def _by_a_law(call: Call, earlier: dict[object, Call]) -> Rewrite | None:
    """Returns the first rewrite that applies to a call, or else one that had to be declined.

    Floats are never rewritten: their laws treat all NaNs as equal, and a rewrite must keep every
    bit.
    """
    op, result, declined = call.op, call.results[0], None
    for law in op.laws if op.elementwise and not can_fail(call) else ():
        if (after := _equal(law, call, earlier)) is None or after.meta != result:
            continue
        exact = not any(arg.meta.type.floating for arg in call.args)
        if exact and is_proved(op, law, dict(call.settings)):
            return Rewrite(law.name, call, after)
        declined = declined or Rewrite(law.name, call, None)
    return declined


def _equal(law: Law, call: Call, earlier: dict[object, Call]) -> Node | None:
    """Returns the node that the law makes of a call, or None if it does not match."""
    type = call.args[0].meta.type
    element = None if law.element is None else type.literal(law.element)
    sides = {"Left": [call.args[::-1]], "Right": [call.args]}
    side = next((each for each in sides if law.name.startswith(each)), "")
    for args in sides.get(side, [call.args, call.args[::-1]]):
        inner = _same_op(call, args[0])
        match law.name.removeprefix(side), args:
            case "Identity", (operand, Scalar(_, value)) if value == element:
                return operand
            case "Absorbing", (_, Scalar(_, value)) if value == element:
                return _constant(call, law)
            case "SelfInverse", (a, b) if a == b:
                return _constant(call, law)
            case "Idempotent", (a, b) if a == b:
                return a
            case "Idempotent" | "Involution", (operand,) if inner:
                return operand if law.name == "Idempotent" else inner.args[0]
            case "Commutative", (a, b) if a != b and _key(call, (b, a)) in earlier:
                return Result(earlier[_key(call, (b, a))])
    return _regrouped(call) if law.name == "Associative" else None


def _same_op(call: Call, node: Node) -> Call | None:
    return node.call if isinstance(node, Result) and _key(node.call, ()) == _key(call, ()) else None


def _regrouped(call: Call) -> Node | None:
    """f(f(x, a), b) is f(x, f(a, b)), and f(a, f(b, x)) is f(f(a, b), x)."""
    for way in (1, -1):
        nested, outer = call.args[::way]
        if (inner := _same_op(call, nested)) is None:
            continue
        operand, first = inner.args[::way]
        match first, outer:
            case Scalar(meta, int(a), is_literal), Scalar(_, int(b), is_too):
                value = folded(call.op, call.settings, (a, b)[::way])
                both = Scalar(meta, value, is_literal and is_too)
                return Result(replace(call, args=(operand, both)[::way]))
    return None


def _constant(call: Call, law: Law) -> Node | None:
    """Returns the law's element in the result's shape, unless that would hide an error."""
    meta, behind = call.results[0], calls_behind([Result(call)])
    safe = (
        (c.op.elementwise or c.is_view) and c.results[0].known and not can_fail(c) for c in behind
    )
    if law.element is None or not all(safe):
        return None
    value = Scalar(meta._replace(shape=()), meta.type.literal(law.element), is_literal=True)
    op, shape = call.op.resolve("tensor.broadcast@1"), (("shape", meta.shape),)
    return Result(
        replace(call, op=op, settings=(("T", meta.type),), parameters=shape, args=(value,))
    )
