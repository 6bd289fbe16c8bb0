"""Applies an op that has an estimate to a block of elements, with one copy of its kernel.

Such an op's own kernel is long, and with the estimate it is seldom needed. So the block's
estimates are computed side by side, with no branch between them, and the kernel runs in a loop.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import reduce

from vyre.ir import nodes as n
from vyre.ir.builder import TEMPORARY, Builder
from vyre.ir.operators import apply, u32

Row = tuple[n.Expr, ...]


def in_a_loop(
    code: Builder,
    kernel: n.Function,
    estimate: n.Function | None,
    rows: Sequence[Row],
    around: Callable[[n.Expr], AbstractContextManager[object]] = nullcontext,
) -> list[n.Expr]:
    """Returns `kernel` of each row of operands, or `estimate` of it unless that is a NaN.

    Each call is emitted within `around` of its row's number.
    """
    type = kernel.result
    rows = [tuple(code.atom(TEMPORARY, each) for each in row) for row in rows]
    results = []
    for k, row in enumerate(rows):
        with around(u32(k)):
            first = n.Call(estimate.name, row, type) if estimate else n.Literal(0, type)
            results.append(code.let("result", first))
    counter = n.Var(code.names.fresh("k"), u32(0).type)
    with code.nested() as body:
        operands = tuple(_picked(code, counter, column) for column in zip(*rows, strict=True))
        with around(counter):
            found = code.let("found", n.Call(kernel.name, operands, type))
        for k, each in enumerate(results):
            code.emit(n.Assign(each.name, apply("select", _is(counter, k), found, each)))
    with code.nested() as trip:
        declined = _is_nan(_picked(code, counter, results)) if estimate else None
        code.statements += [n.If(declined, tuple(body))] if declined else body
    loop = n.Loop(counter.name, u32(0), u32(len(rows)), 1, tuple(trip))
    if estimate:
        any_declined = reduce(lambda a, b: apply("or", a, b), map(_is_nan, results))
        code.emit(n.If(any_declined, (loop,)))
    else:
        code.emit(loop)
    return [*results]


def _is(counter: n.Var, k: int) -> n.Expr:
    return apply("eq", counter, u32(k))


def _picked(code: Builder, counter: n.Var, values: Sequence[n.Expr]) -> n.Expr:
    """An array that a variable indexes would not stay in registers."""
    picked = values[0]
    for k, each in enumerate(values[1:], 1):
        picked = code.let(TEMPORARY, apply("select", _is(counter, k), each, picked))
    return picked


def _is_nan(value: n.Expr) -> n.Expr:
    type = value.type
    infinity = n.Literal(type.unsigned.wrap(type.literal(float("inf")) << 1), type.unsigned)
    bits = apply("bitcast", value, to=type.unsigned)
    return apply("gt", apply("shl", bits, n.Literal(1, type.unsigned)), infinity)
