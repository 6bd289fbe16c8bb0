"""The harness on floats: laws, proofs, error bounds, and the tracks of a certificate."""

import json
import math
from fractions import Fraction

import jsonschema
import numpy as np
import pytest

import vyre
from tests.support import faulty
from tests.support.arrays import same_bits
from tests.support.specs import elementwise, faults, load
from vyre import files, ops
from vyre.ir import Apply, Var
from vyre.ir.operators import OPERATORS, accepts, evaluate
from vyre.ir.types import ELEMENTS, REALS
from vyre.spec.definition import Law
from vyre_conform import certify
from vyre_conform.cases import goldens, witnesses
from vyre_conform.cases.examples import wrong_examples
from vyre_conform.certification import certificate
from vyre_conform.floats import distances, nearest
from vyre_conform.laws import inference
from vyre_conform.laws.verdicts import judge, refutation
from vyre_conform.library import Library
from vyre_conform.parity import check_parity
from vyre_conform.smt import symbolic, symbolic_floats
from vyre_conform.smt.solver import z3
from vyre_conform.subject import Subject

ADD, SIN = ops.get("primitive.float.f32_add"), ops.get("primitive.float.f32_sin")
f32 = np.float32


def on_floats(kernel, extra="", arity=2):
    return elementwise(kernel, ["F32"] * arity, "F32", extra)


def test_associative_addition_is_refuted(backend):
    verdict = judge(ADD, Law("Associative"), {}, 1000)
    a, b, c = np.uint32(verdict.counterexample).view(f32)
    assert verdict.status == "refuted"
    assert (a + b) + c != a + (b + c)
    assert f"b = {float(b)}" in refutation(ADD, verdict)


def test_laws_tell_the_zeros_apart_and_take_all_nans_for_one(reference):
    assert judge(ADD, Law("Identity", element=0), {}, 10).counterexample == (1 << 31,)
    assert judge(ADD, Law("Identity", element=-0.0), {}, 1000).status != "refuted"
    assert judge(ops.get("primitive.float.f32_neg"), Law("Involution"), {}, 10).status == "proved"


def test_an_element_that_stands_for_a_result_has_its_type(reference, tmp_path):
    op = load(tmp_path, elementwise("not a < b", ["F32"] * 2))
    assert judge(op, Law("SelfInverse", element=1), {}, 10).status != "refuted"
    assert judge(op, Law("SelfInverse", element=0), {}, 10).status == "refuted"


def test_laws_are_inferred_for_integers_and_floats_apart(reference):
    laws = inference.infer(ops.get("tensor.add"))
    assert {Law("Commutative"), Law("Associative", over="integers")} <= {*laws}
    assert [repr(law.element) for law in laws if law.name == "Identity"] == ["0", "-0.0"]


@pytest.mark.parametrize(
    ("name", "version", "laws"),
    [
        ("f32_lt", 1, ["SelfInverse", "Bounded", "Complement"]),
        ("f32_lt", 2, ["SelfInverse", "Complement"]),
        ("f32_to_f16", 1, ["Monotone"]),
        ("u32_to_f32", 1, ["Monotone"]),
    ],
)
def test_laws_are_inferred_where_the_type_changes(reference, name, version, laws):
    op = ops.get(f"primitive.float.{name}", version)
    assert [law.name for law in inference.infer(op)] == laws


def test_an_example_that_cannot_be_passed_is_named(tmp_path, reference):
    op = load(tmp_path, elementwise("a + b") + "[[examples]]\ninputs = [0.5, 1]\noutput = 1")
    assert "refuses its example 1" in next(wrong_examples(op))


def test_z3_and_the_interpreter_agree_on_every_float_operator():
    named = (*symbolic_floats.ARITHMETIC, *symbolic_floats.COMPARISONS, "neg")
    forms = [
        (op, [type] * OPERATORS[op].arity, OPERATORS[op].result or type)
        for op in named
        for type in REALS
    ]
    forms += [
        ("cast", [source], result)
        for source in ELEMENTS
        for result in ELEMENTS
        if {source, result} & {*REALS} and accepts("cast", [Var("x", source)], result)
    ]
    for op, types, result in forms:
        columns = witnesses.operands(types, 50)
        columns = [np.append(each[:: len(each) // 150 + 1], each[-50:]) for each in columns]
        expr = Apply(op, tuple(Var("x", type) for type in types), result)
        expected = evaluate(op, columns, result).view(f"u{result.size}").tolist()
        for *row, wanted in zip(
            *(c.view(f"u{c.itemsize}").tolist() for c in columns), expected, strict=True
        ):
            terms = [z3.BitVecVal(bits, type.bits) for bits, type in zip(row, types, strict=True)]
            assert z3.simplify(symbolic.operator(expr, terms)).as_long() == wanted, (expr, row)


def test_rounding_and_distances():
    doubles = np.random.default_rng(0).normal(size=1000) * 2.0 ** np.linspace(-160, 135, 1000)
    with np.errstate(over="ignore"):
        same_bits(f32([nearest(Fraction(each)) for each in doubles]), doubles.astype(f32))
    a, b = f32([1e-45, -0.0, 1, np.nan, np.nan]), f32([-1e-45, 0.0, 2, -np.nan, np.inf])
    assert distances(a, b).tolist() == [2, 0, 1 << 23, 0, math.inf]


def test_a_certificate_grades_each_track_and_has_the_worst_error(few_witnesses):
    made = certify(faulty.Sound, [ops.get("tensor.neg"), ADD, SIN])
    jsonschema.validate(
        json.loads(json.dumps(made, allow_nan=False)), json.loads(certificate.SCHEMA.read_text())
    )
    assert [(each["level"], each["ops"]) for each in made["tracks"].values()] == [
        ("L4", 1),
        ("L2f", 2),
        ("L1a", 1),
    ]
    assert made["ops"][-1]["ulp"] == {"declared": 1, "worst": 1}
    assert "off by 1 ULP at worst" in certificate.to_text(made)


def test_flushing_subnormals_loses_the_float_levels_alone(few_witnesses):
    made = certify(faulty.Flushing, [ops.get("tensor.neg"), SIN])
    assert [each["reached"] for each in made["tracks"].values()] == ["L3", None, None]


NATIVE = "approx_fma(a, approx_sqrt(b), approx_div(approx_exp2(a), approx_add(approx_log2(b), b)))"


def test_the_hardwares_operators_need_a_bound_and_so_do_their_users(tmp_path):
    assert {each.id for each in faults(tmp_path, on_floats("approx_mul(a, b)"))} == {
        "no-error-bound"
    }
    assert (
        load(tmp_path, elementwise("tensor.pow(a, b)", extra="dependencies = ['tensor.pow']"))(2, 3)
        == 8
    )
    using = on_floats("primitive.float.f32_sin(a) + b", f"dependencies = ['{SIN.id}']")
    assert [each.id for each in faults(tmp_path, using)] == ["no-error-bound"]


def test_the_hardwares_operators_are_near_and_are_never_fused(tmp_path, backend):
    op = load(tmp_path, on_floats(NATIVE, "ulp = 16"))
    a, b = np.random.default_rng(0).uniform(1, 3, (2, 5000)).astype(f32)
    assert distances(op(a, b), a * np.sqrt(b) + 2**a / (np.log2(b) + b)).max() <= op.ulp
    chain = vyre.compile(lambda x: op(op(x + 0.5, 3.0), x) * x)
    assert "fused" not in chain.plan(a).explain()
    same_bits(chain(a), op(op(a + f32(0.5), 3.0), a) * a)


@pytest.mark.parametrize(("ulp", "worst"), [(2, None), (3, 3)])
def test_an_op_is_held_to_its_bound(tmp_path, reference, ulp, worst):
    op = load(
        tmp_path / "specs",
        on_floats("bitcast(0x3F800000 + bitcast(a, U32) % 4, F32)", f"ulp = {ulp}", 1),
    )
    library = Library.beside(tmp_path / "specs")
    (library.references / "lab").mkdir(parents=True)
    (library.references / "lab/op.py").write_text("def reference(a):\n    return [1] * len(a)\n")
    files.write(goldens.missing_files(op, library))
    report = check_parity(reference, Subject(op, library))
    assert (None if report.mismatches else report.worst) == worst
