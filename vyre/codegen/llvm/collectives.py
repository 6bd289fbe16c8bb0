"""Folds, scans and broadcasts within the lanes of one gang, as shuffles."""

from collections.abc import Sequence

from vyre.codegen.llvm.code import Code, Value, constants, element_of, like, vector
from vyre.codegen.llvm.operators import applied
from vyre.ir import nodes as n
from vyre.ir.operators import FOLDS


def exchanged(code: Code, expr: n.Collective, args: Sequence[Value]) -> Value:
    """Returns the result of a collective whose teams are no wider than the gang."""
    type, width, lanes = expr.type, expr.width, range(code.lanes)
    if width == 1:
        return Value("zeroinitializer", type) if expr.op == "scan" else args[0]
    held, own = code.type(type, True), like(code.held(args[0], True), type, True)
    if expr.op == "broadcast":
        return _broadcast(code, own, args[1], width)

    def combine(op: str, a: Value, b: Value) -> Value:
        return applied(code, n.Apply(op, (expr.args[0], expr.args[0]), type), (a, b))

    total = own
    for distance in (1 << k for k in range(width.bit_length() - 1)):
        if expr.op == "scan":
            order = (k - distance if k % width >= distance else code.lanes for k in lanes)
        else:
            order = (k ^ distance for k in lanes)
        other = like(code.shuffle(held, total.text, "zeroinitializer", order), type, True)
        total = combine(FOLDS.get(expr.op, "add"), total, other)
    if expr.op == "scan":
        return combine("sub", total, own)
    if width < code.lanes:
        return total
    return Value(code.let(f"extractelement {held} {total.text}, i32 0"), type)


def _broadcast(code: Code, value: Value, lane: Value, width: int) -> Value:
    held, words = code.type(value.type, True), vector(code.lanes, "i32")
    if width == code.lanes and not lane.varies:
        place = code.let(f"and i32 {lane.text}, {width - 1}")
        return Value(code.let(f"extractelement {held} {value.text}, i32 {place}"), value.type)
    within = code.let(f"and {words} {code.held(lane, True)}, splat (i32 {width - 1})")
    places = code.let(f"or {words} {within}, {constants(k & -width for k in range(code.lanes))}")
    # LLVM makes one permutation of these, where the CPU has that.
    result, element = "zeroinitializer", element_of(value.type)
    for k in range(code.lanes):
        place = code.let(f"extractelement {words} {places}, i32 {k}")
        picked = code.let(f"extractelement {held} {value.text}, i32 {place}")
        result = code.let(f"insertelement {held} {result}, {element} {picked}, i32 {k}")
    return like(result, value.type, True)
