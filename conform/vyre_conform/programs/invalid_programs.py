"""For each rule of the validator, programs that break it and no other."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from vyre.ir import (
    Apply,
    Assign,
    Atomic,
    Barrier,
    Break,
    Buffer,
    Call,
    Collective,
    Debug,
    Effect,
    Expr,
    Function,
    Id,
    If,
    Let,
    Literal,
    Load,
    Loop,
    Note,
    Pass,
    Program,
    Return,
    Role,
    Stmt,
    Store,
    Type,
    Var,
)
from vyre.ir.byte_products import TILE_OPERANDS
from vyre.ir.operators import u32

U32, ONE, X, LANE = Type.U32, u32(1), Var("x", Type.U32), Id("local_id")
TILES = tuple(Literal(0, each) for each in TILE_OPERANDS)
SOURCE, TARGET = Buffer("src", U32, Role.INPUT), Buffer("dst", U32, Role.OUTPUT, ONE)


def program(
    *body: Stmt,
    buffers: Sequence[Buffer] = (),
    size: int = 64,
    groups: Expr = ONE,
    name: str = "primitive.test@1",
    **rest: Any,
) -> Program:
    """One pass from `src` to `dst`."""
    return Program(name, (SOURCE, TARGET, *buffers), (Pass("main", size, groups, body),), **rest)


def nonzero(value: Expr) -> Expr:
    """Returns the condition that a value is not zero."""
    return Apply("ne", (value, u32(0)), Type.BOOL)


def nested(depth: int) -> Expr:
    """Returns an expression of `depth` nested operators."""
    expr: Expr = LANE
    for _ in range(depth):
        expr = Apply("not", (expr,), U32)
    return expr


def calls(depth: int) -> tuple[Function, ...]:
    """Returns a chain of functions, each of which calls the next."""
    chain = [
        Function(f"f{k}", (), U32, (Return(Call(f"f{k + 1}", (), U32)),)) for k in range(depth - 1)
    ]
    return (*chain, Function(f"f{depth - 1}", (), U32, (Return(ONE),)))


def local(role: Role, length: int) -> Program:
    """Returns a program that writes to a private or workgroup array."""
    return program(Store("tile", ONE, ONE, U32), buffers=[Buffer("tile", U32, role, u32(length))])


INVALID: list[tuple[str, Program]] = [
    ("repeated-name", program(buffers=[SOURCE])),
    ("bad-name", program(Let("x; evil()", ONE))),
    ("bad-name", program(name="a\nfn evil() {}")),
    ("unknown-buffer", program(Let("x", Load("nothing", ONE, U32)))),
    ("unknown-variable", program(Let("y", X))),
    ("unknown-variable", program(If(nonzero(ONE), (Let("x", ONE),)), Let("y", X))),
    ("unknown-op", program(Let("x", Apply("frobnicate", (ONE,), U32)))),
    ("unknown-op", program(Let("x", Call("missing", (), U32)))),
    ("shadowing", program(Let("x", ONE), If(nonzero(X), (Let("x", ONE),)))),
    ("zero-size", program(size=0)),
    ("zero-size", local(Role.WORKGROUP, 0)),
    ("group-too-large", program(size=2048)),
    ("workgroup-memory", local(Role.WORKGROUP, 8193)),
    ("private-memory", local(Role.PRIVATE, 2049)),
    ("read-only", program(Store("src", ONE, ONE, U32))),
    ("read-only", program(Effect(Atomic("add", "src", (ONE, ONE))))),
    ("type-mismatch", program(Let("x", Apply("add", (ONE, Literal(1, Type.I32)), U32)))),
    ("type-mismatch", program(If(ONE, ()))),
    ("bad-cast", program(Let("x", Apply("cast", (ONE,), Type.VEC4)))),
    ("bad-literal", program(Let("x", u32(1 << 32)))),
    ("fixed-variable", program(Loop("x", ONE, ONE, 1, (Assign("x", ONE),)))),
    ("bad-step", program(Loop("x", ONE, ONE, 0, ()))),
    ("stray-break", program(Break())),
    ("missing-return", program(functions=(Function("f", (), U32, ()),))),
    ("nested-effect", program(Store("dst", ONE, Atomic("add", "dst", (ONE, ONE)), U32))),
    ("bad-debug", program(Debug((Store("dst", ONE, ONE, U32),)))),
    ("bad-debug", program(Debug((Return(),)))),
    ("bad-debug", program(Note("print", "{}", (ONE,)))),
    ("bad-debug", program(Debug((Note("print", "{0.real}", (ONE,)),)))),
    ("bad-debug", program(Debug((Note("print", "{} {}", (ONE,)),)))),
    ("bad-debug", program(Debug((Note("enter", "", (ONE,)),)))),
    ("bad-width", program(Let("x", Collective("sum", (ONE,), 128, U32)))),
    ("bad-width", program(Let("x", Collective("product", TILES, 16, Type.VEC4)))),
    ("type-mismatch", program(Let("x", Collective("product", TILES[:2], 32, Type.VEC4)))),
    ("bad-size", program(groups=LANE)),
    ("bad-buffer", program(buffers=[Buffer("spare", U32, Role.SCRATCH)])),
    ("divergent-barrier", program(If(nonzero(LANE), (Barrier(),)))),
    ("divergent-barrier", program(If(nonzero(LANE), (Return(),)), Barrier())),
    (
        "divergent-barrier",
        program(If(nonzero(Load("dst", ONE, U32)), (Barrier(),)), Store("dst", ONE, LANE, U32)),
    ),
    (
        "divergent-barrier",
        program(Loop("i", ONE, LANE, 1, (Let("x", Collective("sum", (ONE,), 64, U32)),))),
    ),
    (
        "divergent-barrier",
        program(Loop("i", ONE, u32(9), 1, (Barrier(), If(nonzero(LANE), (Break(),))))),
    ),
    (
        "divergent-barrier",
        program(
            Let("x", ONE),
            Loop("i", ONE, u32(9), 1, (If(nonzero(X), (Barrier(),)), Assign("x", LANE))),
        ),
    ),
    (
        "divergent-barrier",
        program(Let("x", Collective("sum", (LANE,), 8, U32)), If(nonzero(X), (Barrier(),))),
    ),
    (
        "divergent-barrier",
        program(
            Effect(Call("f", (LANE,), Type.VOID)),
            functions=(Function("f", (X,), Type.VOID, (If(nonzero(X), (Barrier(),)),)),),
        ),
    ),
    ("call-depth", program(functions=(Function("f", (), U32, (Return(Call("f", (), U32)),)),))),
    ("call-depth", program(functions=calls(33))),
    ("too-deep", program(Let("x", nested(10_000)))),
    ("too-large", program(*[Effect(ONE)] * 50_001)),
    ("undeclared-dependency", program(functions=(replace(calls(1)[0], op="primitive.other@1"),))),
    ("upward-dependency", program(dependencies=("hash.crc32@1",))),
]
