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
from tests.support.specs import elementwise, faults, load, write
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
from vyre_conform.smt import bit_vectors, symbolic_floats
from vyre_conform.smt.solver import z3
from vyre_conform.subject import Subject

ADD = ops.get("primitive.float.f32_add")
f32 = np.float32
REFERENCE_HEAD = "from vyre_conform.floats import canonical\ndef reference(a):\n"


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
            assert z3.simplify(bit_vectors.operator(expr, terms)).as_long() == wanted, (expr, row)


def test_rounding_and_distances():
    doubles = np.random.default_rng(0).normal(size=1000) * 2.0 ** np.linspace(-160, 135, 1000)
    with np.errstate(over="ignore"):
        same_bits(f32([nearest(Fraction(each)) for each in doubles]), doubles.astype(f32))
    a, b = f32([1e-45, -0.0, 1, np.nan, np.nan]), f32([-1e-45, 0.0, 2, -np.nan, np.inf])
    assert distances(a, b).tolist() == [2, 0, 1 << 23, 0, math.inf]


def test_a_certificate_grades_floats_apart(few_witnesses):
    made = certify(faulty.Sound, [ops.get("tensor.neg"), ADD])
    tracks = [(each["level"], each["ops"]) for each in made["tracks"].values()]
    assert tracks == [("L4", 1), ("L2f", 2), (None, 0)]


def with_reference(tmp_path, spec, result):
    """Returns a pack's op of one F32, and the library that has its reference and goldens."""
    op, library = load(tmp_path / "specs", spec), Library.beside(tmp_path / "specs")
    (library.references / "lab").mkdir(parents=True, exist_ok=True)
    (library.references / "lab/op.py").write_text(f"{REFERENCE_HEAD}    return {result}\n")
    files.write(goldens.missing_files(op, library))
    return op, library


def test_a_certificate_has_the_worst_error_of_an_approximate_op(few_witnesses, tmp_path):
    op, library = with_reference(tmp_path, on_floats("a * 0.2", "ulp = 1", 1), "a / 5")
    made = certify(faulty.Sound, [op], library=library)
    jsonschema.validate(
        json.loads(json.dumps(made, allow_nan=False)), json.loads(certificate.SCHEMA.read_text())
    )
    assert made["tracks"]["approximate"]["level"] == "L1a"
    assert made["ops"][-1]["ulp"] == {"declared": 1, "worst": 1}
    assert "off by 1 ULP at worst" in certificate.to_text(made)


def test_flushing_subnormals_loses_the_float_levels_alone(few_witnesses):
    made = certify(faulty.Flushing, [ops.get("tensor.neg")])
    assert [each["reached"] for each in made["tracks"].values()] == ["L3", None, None]


@pytest.mark.parametrize(
    ("kernel", "result", "wrong"),
    [
        ("a / 5.0", "a / 5", None),
        ("a * 0.2", "a / 5", "instead of"),
        ("a / 4.0", "a / 4", "reference"),
    ],
)
def test_an_op_that_becomes_exact_keeps_its_goldens_within_their_bound(
    tmp_path, reference, kernel, result, wrong
):
    with_reference(tmp_path, on_floats("a * 0.2", "ulp = 1", 1), "a * 0.2")
    exact = f"canonical({result})"
    op, library = with_reference(tmp_path, on_floats(kernel, "former_ulp = 1", 1), exact)
    assert {each.is_approximate for each in goldens.load(op, library)} == {False, True}
    messages = [each.message for each in check_parity(reference, Subject(op, library)).mismatches]
    assert wrong in messages[0] if wrong else not messages


NATIVE = "approx_fma(a, approx_sqrt(b), approx_div(approx_exp2(a), approx_add(approx_log2(b), b)))"


def test_the_hardwares_operators_need_a_bound_and_so_do_their_users(tmp_path):
    assert {each.id for each in faults(tmp_path, on_floats("approx_mul(a, b)"))} == {
        "no-error-bound"
    }
    assert (
        load(tmp_path, elementwise("tensor.pow(a, b)", extra="dependencies = ['tensor.pow']"))(2, 3)
        == 8
    )
    rough = on_floats("approx_mul(a, b)", "ulp = 1").replace("lab.op", "lab.rough")
    write(tmp_path, rough, "lab/rough/spec.toml")
    using = on_floats("lab.rough(a, b) + b", "dependencies = ['lab.rough']")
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
    spec = on_floats("bitcast(0x3F800000 + bitcast(a, U32) % 4, F32)", f"ulp = {ulp}", 1)
    op, library = with_reference(tmp_path, spec, "[1] * len(a)")
    report = check_parity(reference, Subject(op, library))
    assert (None if report.mismatches else report.worst) == worst
