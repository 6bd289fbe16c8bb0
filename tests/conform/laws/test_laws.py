"""Laws are proved, tested or refuted, and never wrongly."""

import numpy as np
import pytest

from tests.support.specs import elementwise, load
from vyre import ops
from vyre.ir import Apply, Type, Var
from vyre.ir.operators import EXACT, OPERATORS, evaluate
from vyre.spec.definition import Law
from vyre_conform.cases import witnesses
from vyre_conform.laws import inference, proofs
from vyre_conform.laws.formulas import LAWS
from vyre_conform.laws.verdicts import judge
from vyre_conform.smt import bit_vectors
from vyre_conform.smt.solver import z3

pytestmark = pytest.mark.usefixtures("reference")
AND, OR, NOT = (f"primitive.bitwise.{name}" for name in ("and", "or", "not"))

# For each law: an op that obeys it, and one that does not.
EXAMPLES = [
    (Law("Commutative"), "math.add", "math.sub"),
    (Law("Associative"), "bitwise.xor", "math.avg_floor"),
    (Law("Identity", element=0), "math.add", "math.sub"),
    (Law("LeftIdentity", element=0), "math.add", "math.sub"),
    (Law("RightIdentity", element=0), "math.sub", "math.mul"),
    (Law("Absorbing", element=0), "math.mul", "bitwise.shl"),
    (Law("LeftAbsorbing", element=0), "bitwise.shl", "math.add"),
    (Law("RightAbsorbing", element=0), "math.div", "bitwise.shl"),
    (Law("SelfInverse", element=0), "math.sub", "math.add"),
    (Law("Idempotent"), "math.abs", "bitwise.popcount"),
    (Law("Involution"), "math.negate", "math.abs"),
    (Law("Bounded", low=0, high=32), "bitwise.clz", "math.abs"),
    (Law("Monotone"), "math.max", "math.add"),
    (Law("DeMorgan", op=AND, dual=OR), "bitwise.not", "math.negate"),
    (Law("DistributiveOver", op=OR), "bitwise.and", "bitwise.xor"),
    (Law("LatticeAbsorption", op=OR), "bitwise.and", "bitwise.or"),
    (Law("InverseOf", op="primitive.math.add"), "math.sub", "math.sub_sat"),
    (Law("Complement", op=NOT, element=0), "bitwise.and", "bitwise.or"),
    (Law("Trichotomy"), "compare.lt", "compare.le"),
    (Law("ZeroProduct"), "math.min", "math.mul"),
]


@pytest.mark.parametrize(
    ("law", "true", "false"), EXAMPLES, ids=[each[0].name for each in EXAMPLES]
)
def test_witnesses_and_z3_agree_on_each_law(law, true, false):
    true, false = ops.get(f"primitive.{true}"), ops.get(f"primitive.{false}")
    assert judge(true, law, {}, 100).status == "proved"
    assert judge(false, law, {}, 100, prove=False).status == "refuted"
    assert isinstance(proofs.prove(false, law, {}), tuple)


def test_every_provable_law_has_an_example():
    assert {law.name for law, *_ in EXAMPLES} == {name for name in LAWS if LAWS[name].provable}


def test_a_law_that_is_false_at_one_value_escapes_witnesses_and_not_z3(tmp_path):
    op, law = (
        load(tmp_path, elementwise("7 if a == 0x9E3779B1 else a + b")),
        Law("RightIdentity", 0),
    )
    assert judge(op, law, {}, 100_000, prove=False).status == "tested"
    verdict = judge(op, law, {}, 100)
    assert (verdict.status, verdict.counterexample) == ("refuted", (0x9E3779B1,))


def test_a_counterexample_is_shrunk(tmp_path):
    op = load(tmp_path, elementwise("a if a & 0x1010 == 0x1010 else a + b"))
    assert sorted(judge(op, Law("Commutative"), {}, 100).counterexample) == [1, 0x1010]


def test_a_time_out_and_a_long_loop_are_only_tested(tmp_path, monkeypatch):
    monkeypatch.setattr(proofs, "LAW_SECONDS", 0.05)
    assert judge(ops.get("primitive.math.gcd"), Law("Associative"), {}, 100).status == "tested"
    op = load(
        tmp_path, elementwise("def f(a, b):\n    for _ in range(65):\n        a += 0\n    return a")
    )
    assert judge(op, Law("Idempotent"), {}, 100).status == "tested"


@pytest.mark.parametrize("name", [name for name in EXACT if Type.U32 in OPERATORS[name].types])
def test_z3_gives_each_integer_operator_the_interpreters_meaning(name):
    row = OPERATORS[name]
    for type in (each for each in row.types if not each.floating):
        result, args = (
            row.result or type,
            [a[::7] for a in witnesses.operands([type] * row.arity, 30)],
        )
        node = Apply(name, (Var("x", type),) * row.arity, result)
        for *values, expected in zip(*args, evaluate(name, args, result), strict=True):
            term = bit_vectors.operator(
                node, [z3.BitVecVal(int(value), type.bits) for value in values]
            )
            assert result.wrap(z3.simplify(term).as_long()) == expected


def test_z3_follows_branches_loops_exits_and_tables(tmp_path):
    kernel = """
def f(a, b):
    for i in range(b % 3, a % 8, 2):
        if a & 16:
            break
        if TABLE[i] == b % 4:
            return U32(I64(I32(a)) >> 40) + i
        a += Vec2U32(i, b).y
    return a"""
    op = load(tmp_path, elementwise(kernel, extra="constants = { TABLE = [1, 2, 3] }"))
    a, b = (column[::5] for column in witnesses.operands([Type.U32] * 2, 500))
    x, y = z3.BitVecs("x y", 32)
    term = proofs.function(op, {})(proofs.Term(x, Type.U32), proofs.Term(y, Type.U32)).bits
    pairs = [
        ((x, z3.BitVecVal(int(p), 32)), (y, z3.BitVecVal(int(q), 32)))
        for p, q in zip(a, b, strict=True)
    ]
    assert np.array_equal(
        [z3.simplify(z3.substitute(term, *pair)).as_long() for pair in pairs], op(a, b)
    )


def test_inference_finds_parameters_and_leaves_out_what_is_implied():
    found = {law.name: law for law in inference.infer(ops.get("primitive.math.mul"))}
    assert (found["Identity"].element, found["Absorbing"].element) == (1, 0)
    assert found["DistributiveOver"].op == "primitive.math.add"
    assert not {"LeftIdentity", "Idempotent", "Bounded", "Monotone"} & found.keys()
