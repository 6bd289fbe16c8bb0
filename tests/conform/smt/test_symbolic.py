"""Both encodings agree with the interpreter, and what is not modelled is never ignored."""

import random
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from tests.support.specs import load, one_pass
from tests.support.sweeps import slow
from vyre.ir import nodes as n
from vyre.ir.operators import EXACT, OPERATORS, evaluate, u32
from vyre.ir.types import INTEGERS, Type
from vyre_conform.cases import witnesses
from vyre_conform.smt import bit_vectors, symbolic
from vyre_conform.smt.integers import Integers
from vyre_conform.smt.solver import z3

pytestmark = pytest.mark.usefixtures("reference")
BITWISE = ("and", "or", "xor")


def assert_bit_vectors_give(program, name, rows, expected):
    args = [bit_vectors.unknown(arg.type) for arg in program.function[name].args]
    term, type = symbolic.call(program, name, args), program.function[name].result
    for row, wanted in zip(rows, expected, strict=True):
        pairs = [(x, z3.BitVecVal(value, x.size())) for x, value in zip(args, row, strict=True)]
        assert type.wrap(z3.simplify(z3.substitute(term, *pairs)).as_long()) == wanted, row


def integers_allow(program, name, rows, expected, *, only):
    """Asserts that the facts allow each true result, and with `only`, that they allow no other.

    Returns False if Z3 cannot tell.
    """
    integers, solver = Integers(), z3.SimpleSolver()
    args = [integers.unknown(arg.type) for arg in program.function[name].args]
    result = symbolic.call(program, name, args, integers)
    products = [[*map(integers.term, each)] for each in integers.products]
    solver.set(rlimit=200_000)
    solver.add(*integers.facts, *(x * y == value for x, y, value in products))
    for row, wanted in zip(rows, expected, strict=True):
        given = [integers.term(x) == value for x, value in zip(args, row, strict=True)]
        right = solver.check(*given, integers.term(result) == wanted)
        wrong = solver.check(*given, integers.term(result) != wanted) if only else z3.unsat
        assert result.low <= wanted <= result.high, row
        assert right != z3.unsat, row
        assert wrong != z3.sat, row
        if z3.unknown in (right, wrong):
            return False
    return True


def random_function(rng, columns, type):
    """Returns a chain of random operators as a program, its results, and whether it has a bitwise
    operator on two variables, which the integers only bound.
    """
    args = tuple(n.Var(name, type) for name in "ab")
    lanes, body, is_bounded = dict(zip(args, columns, strict=True)), [], False

    def emit(op, operands, result):
        given = [x.type.lanes(x.value) if isinstance(x, n.Literal) else lanes[x] for x in operands]
        body.append(n.Let(f"v{len(body)}", n.Apply(op, tuple(operands), result)))
        lanes[var := n.Var(body[-1].name, result)] = evaluate(op, given, result)
        return var

    def operand(type):
        if rng.random() < 0.5:
            sizes = (rng.getrandbits(rng.randint(1, type.bits)), 1 << rng.randrange(type.bits))
            return n.Literal(type.wrap(rng.choice(sizes) * rng.choice((1, 1, -1))), type)
        return converted(rng.choice([*lanes]), type)

    def converted(x, type):
        return x if x.type is type else emit("cast", [x], type)

    last = args[0]
    for _ in range(rng.randint(2, 5)):
        type = rng.choice(INTEGERS) if rng.random() < 0.3 else type
        usable = [op for op in EXACT if type in OPERATORS[op].types]
        op = rng.choice([*usable, *["add", "sub", "mul", "div", "mod", "shr", "min"] * 2])
        operands = [converted(last, type), operand(type)][: OPERATORS[op].arity]
        operands += [operand(type) for _ in range(OPERATORS[op].arity - 2)]
        is_bounded |= op in BITWISE and isinstance(operands[1], n.Var)
        last = emit(op, operands, OPERATORS[op].result or type)
        if last.type is Type.BOOL:
            last = emit("select", [last, operands[0], operand(type)], type)
    function = n.Function("f", args, last.type, (*body, n.Return(last)))
    return n.Program("random", (), (), functions=(function,)), lanes[last].tolist(), is_bounded


@pytest.mark.parametrize("seeds", [range(20), slow(range(20, 300))], ids=["few", "many"])
def test_both_encodings_agree_with_the_interpreter_on_random_operators(seeds):
    decided = 0
    for seed in seeds:
        rng = random.Random(seed)
        type = rng.choice(INTEGERS)
        columns = witnesses.operands([type] * 2, 256, seed=seed)
        picked = rng.sample(range(len(columns[0])), 6)
        columns = [each[picked] for each in columns]
        program, expected, is_bounded = random_function(rng, columns, type)
        rows = list(zip(*(each.tolist() for each in columns), strict=True))
        assert_bit_vectors_give(program, "f", rows, expected)
        with suppress(symbolic.NotSymbolic):
            decided += integers_allow(program, "f", rows, expected, only=not is_bounded)
    assert decided > 0.8 * len(seeds)


def with_main(root, kernel, extra=""):
    main = "def main():\n    y[global_id] = f(x[global_id], x[global_id ^ 1])"
    return load(root, one_pass(f"{kernel}\n\n{main}", extra))


KERNELS = {
    "exits": """
def f(a, b):
    stop = a % 8
    for i in range(b % 3, stop, 2):
        if a & 16:
            break
        for j in range(2):
            if TABLE[i + j] == b % 4:
                return U32(I64(I32(a)) >> 40) + i
        a += Vec2U32(i, b).y
    return a""",
    "the end of the counter": """
def f(a, b):
    total = 0
    for i in range(0xFFFFFFFA, 0xFFFFFFFF, 4):
        total += i
    for i in range(a, 3):
        total += b
    return total""",
    "stores": """
cells = private(U32, 3)

def put(i, value):
    for k in range(2):
        if value % 4 == k:
            return
    cells[i] = value

def f(a, b):
    for i in range(3):
        cells[i] = 0
    if a % 3 != 0:
        put(a % 5, b)
    cells[b % 4] += 7
    cells[9] = 1
    return cells[0] + 3 * cells[a % 4] + cells[3]""",
    "views": """
wide = private(I64, 3)

def f(a, b):
    for i in range(3):
        wide[i] = 0
    wide[a % 4] = I64(I32(b))
    view(wide, Vec4U32)[b % 3] = Vec4U32(a, 1, b, 2)
    view(wide, U32)[a % 7] = 5
    pair = view(TABLE, Vec2U32)[a % 3]
    return U32(wide[b % 3] >> 30) + view(wide, Vec4U32)[1].w + pair.x + 2 * pair.y + len(wide)""",
    "a long array": """
cells = private(U32, 100)

def f(a, b):
    for i in range(100):
        cells[i] = 0
    cells[99] = a
    return cells[98 + b % 3]""",
}


@pytest.mark.parametrize("name", KERNELS)
def test_both_encodings_follow_control_flow_and_memory(tmp_path, name):
    op = with_main(tmp_path, KERNELS[name], "constants = { TABLE = [1, 2, 3] }")
    x = witnesses.random(Type.U32, 40, np.random.default_rng(0))
    rows, expected = [(int(a), int(x[k ^ 1])) for k, a in enumerate(x)], op(x).tolist()
    assert_bit_vectors_give(op.program(), "f", rows, expected)
    assert integers_allow(op.program(), "f", rows[:8], expected[:8], only=True)


def test_a_private_array_may_hold_anything_when_a_function_starts(tmp_path):
    op = with_main(tmp_path, "cells = private(U32, 2)\n\ndef f(a, b):\n    return cells[0]")
    solver = z3.Solver()
    assert solver.check(symbolic.call(op.program(), "f", z3.BitVecs("a b", 32)) != 0) == z3.sat


A, ZERO = n.Var("a", Type.U32), u32(0)


@pytest.mark.parametrize(
    "statement",
    [
        n.Store("out", A, A, Type.U32),
        n.Store("team", A, A, Type.U32),
        n.Let("v", n.Load("out", A, Type.U32)),
        n.Let("v", n.Load("team", A, Type.U32)),
        n.Let("v", n.Length("out")),
        n.Let("v", n.Id("local_id")),
        n.Let("v", n.Param("n", Type.U32)),
        n.Let("v", n.Collective("sum", (A,), 2, Type.U32)),
        n.Let("v", n.Apply("approx_to_f32", (ZERO,), Type.F32)),
        n.Effect(n.Atomic("add", "out", (ZERO, A))),
        n.Effect(n.Call("wait", (), Type.VOID)),
        n.Loop("i", ZERO, A, 1, ()),
        n.Loop("i", ZERO, u32(65), 1, (n.Let("v", A),)),
    ],
    ids=lambda each: repr(getattr(each, "value", each))[:40],
)
def test_what_is_not_modelled_is_refused(statement):
    buffers = (
        n.Buffer("out", Type.U32, n.Role.OUTPUT, u32(4)),
        n.Buffer("team", Type.U32, n.Role.WORKGROUP, u32(4)),
    )
    function = n.Function("f", (A,), Type.U32, (statement, n.Return(A)))
    wait = replace(function, name="wait", args=(), result=Type.VOID, body=(n.Barrier(),))
    with pytest.raises(symbolic.NotSymbolic):
        symbolic.call(n.Program("p", buffers, (), (), (function, wait)), "f", [z3.BitVec("a", 32)])
