"""A kernel is proved equal to its meaning, refuted with an input, or only tested."""

import numpy as np
import pytest

from tests.support.meanings import (
    BARRETT,
    MONTGOMERY,
    REDUCED,
    P,
    meaning_reference,
    op_with,
    spec_of,
)
from tests.support.specs import ROOT, blocks, load, write
from tests.support.sweeps import slow
from vyre import VyreError
from vyre.ir import Type
from vyre.spec.domains import FUNCTIONS
from vyre_conform.cases import witnesses
from vyre_conform.cases.domains import with_domains
from vyre_conform.meanings import verdicts
from vyre_conform.meanings.preconditions import accepted
from vyre_conform.meanings.reading import has_meaning, meaning_settings
from vyre_conform.meanings.verdicts import judge_meaning
from vyre_ops._catalog import CATALOG
from vyre_tools.loader import load_catalog

PRODUCT = f"(a * b) % {P}"


def judge(op, **options):
    return judge_meaning(op, op.settle({}), **{"seconds": 60} | options)


def test_a_barrett_reduction_is_proved(tmp_path):
    assert judge(op_with(tmp_path, PRODUCT, BARRETT)).status == "proved"


def test_one_that_lacks_its_last_subtraction_is_refuted_with_an_input(tmp_path):
    kernel = BARRETT.replace("rest - P if rest >= P else rest", "rest")
    verdict = judge(op_with(tmp_path, PRODUCT, kernel))
    assert (verdict.status, sorted(verdict.counterexample)) == ("refuted", [1, P])
    assert verdict.problem.endswith(f": the kernel gives {P}, and the meaning 0")


def test_a_missing_correction_that_no_witness_needs_is_found_by_z3(tmp_path, reference):
    # This finer estimate is too small only for the multiples of P that are past 10^19.
    estimate = "mul_hi(x + 1, (1 << 92) // P) >> 28"
    fine = BARRETT.replace("mul_hi(x, (1 << 64) // P)", f"({estimate})")
    assert judge(op_with(tmp_path / "right", PRODUCT, fine)).status == "proved"
    op = op_with(
        tmp_path / "wrong", PRODUCT, fine.replace("rest - P if rest >= P else rest", "rest")
    )
    assert judge(op, prove=False).status == "tested"
    verdict = judge(op)
    a, b = verdict.counterexample
    assert verdict.status == "refuted"
    assert op(a, b) != a * b % P


def test_a_montgomery_product_is_proved_only_under_its_requirement(tmp_path):
    meaning = f"a * b * pow(2, -32, {P}) % {P}"
    op = op_with(tmp_path / "reduced", meaning, MONTGOMERY, extra=REDUCED)
    assert judge(op).status == "proved"
    operands = [np.array(each, np.uint32) for each in ([0, P - 1, P], [1, 1, 1])]
    assert accepted(op, op.settle({}), operands).tolist() == [True, True, False]
    assert judge(op_with(tmp_path / "any", meaning, MONTGOMERY)).status == "refuted"


def test_the_manuals_meaning_is_proved(tmp_path):
    (spec,) = (each for each in blocks(ROOT / "docs/proofs.md", "toml") if "[[examples]]" in each)
    assert judge(load(tmp_path, spec, "team/mul_mod/spec.toml")).status == "proved"


@pytest.mark.parametrize(
    ("meaning", "kernel", "counterexample"),
    [
        ("a ^ b", "7 if a == 0x9E3779B1 else a ^ b", (0x9E3779B1, 0)),
        ("a & b", "a & b ^ U32(rotl(a, 5) ^ a == 0x3C and a > 1 << 31 and b == 77)", None),
    ],
)
def test_a_kernel_that_is_wrong_at_one_value_escapes_witnesses_and_not_z3(
    tmp_path, reference, meaning, kernel, counterexample
):
    op = op_with(tmp_path, meaning, kernel)
    assert judge(op, prove=False).status == "tested"
    found = judge(op).counterexample
    assert op(*found) != meaning_reference(op)(*np.array(found, np.uint32))
    assert counterexample in (None, found)


def test_a_value_that_does_not_fit_the_output_refutes_it(tmp_path):
    verdict = judge(op_with(tmp_path, "a - b", "a - b"))
    assert verdict.problem == (
        "differs from its meaning at a = 0, b = 1: "
        "the kernel gives 4294967295, and the meaning -1, which does not fit U32"
    )
    assert "wrap()" in verdict.fix


def test_a_time_out_a_long_loop_and_a_missing_z3_are_only_tested(tmp_path, monkeypatch):
    op = op_with(tmp_path / "barrett", PRODUCT, BARRETT)
    assert judge(op, seconds=0).status == "tested"
    looping = "def f(a, b):\n    for _ in range(65):\n        a += 1\n    return a"
    assert judge(op_with(tmp_path / "loop", "wrap(a + 65)", looping)).status == "tested"
    monkeypatch.setattr(verdicts, "can_prove", lambda: False)
    assert judge(op).status == "tested"


SETTINGS = """
types = { T = ["I8", "F32", "U64", "Bytes"] }
constants = { STEP = 3, TABLE = [5, 0, 9] }
[parameters]
way = { choices = ["up", "down"], default = "up" }
"""


def test_a_meaning_reads_constants_types_and_parameters(tmp_path, reference):
    kernel = (
        "a + T(TABLE[U32(b)]) if way.up else a - T(STEP) if T.floating else max(a, T.max - STEP)"
    )
    meaning = "wrap(a + TABLE[b]) if way.up else max(a, T.max - STEP)"
    op = op_with(tmp_path, meaning, kernel, ("T", "I8"), "T", SETTINGS)
    assert not has_meaning(op, op.settle({"T": Type.F32}))
    assert [judge_meaning(op, x, seconds=60).status for x in meaning_settings(op)] == ["proved"] * 6
    for type in (Type.I8, Type.U64):
        arrays = witnesses.operands([type, Type.I8], 100)
        for way in ("up", "down"):
            expected = meaning_reference(op)(*arrays, way=way)
            assert expected.dtype == type.dtype
            assert expected.tolist() == op(*arrays, way=way).tolist()
    with pytest.raises(VyreError, match="has no meaning"):
        meaning_reference(op)(np.ones(1, np.float32), np.ones(1, np.int8))


@pytest.mark.parametrize(
    ("mul", "status"), [("min(a, b, top)", "proved"), ("max(a, b)", "refuted"), (None, None)]
)
def test_an_op_takes_its_meaning_from_its_domain(tmp_path, mul, status):
    """The first is true of elements alone, which are at most `top`."""
    (domain,) = blocks(ROOT / "docs/domains.md", "toml")
    table = f'[meanings]\nmul = "{mul}"' if mul else ""
    write(tmp_path, domain.partition("[meanings]")[0] + table, "domains/bottleneck.toml")
    extra = 'types = { T = ["U32"] }\ncontracts = { requires = ["mul"] }'
    write(tmp_path, spec_of("domain.mul(a, b)", "domain.mul(b, a)", ("T", "T"), "T", extra))
    forms = with_domains(load_catalog(tmp_path, CATALOG))
    (op,) = (x for x in forms if x.id == "lab.op" and x.domain and x.domain.name == "bottleneck")
    assert [judge(op).status for _ in meaning_settings(op)] == [status] * bool(status)


FAMILIES = tuple(f"primitive.{each}." for each in ("bitwise", "math", "compare", "logical"))
BEYOND_Z3 = ("gcd", "lcm", "div over finite_field", "inverse over finite_field")
BEYOND_Z3 += tuple(f"{x} over binary_field" for x in "embed mul square fma div inverse".split())
# Z3 runs out of time on a division by a reciprocal of two words.
PRODUCTS, WIDE_PRIMES = ("tensor.mul", "tensor.square", "tensor.fma"), (2**32 + 15, 2**64 - 59)


def test_every_integer_primitive_and_every_function_of_a_domain_has_a_meaning():
    assert [op for op in CATALOG.specs() if op.id.startswith(FAMILIES) and not op.meaning] == []
    for spec in CATALOG.domains().values():
        assert spec.meanings.keys() == spec.contracts & FUNCTIONS.keys()


@pytest.mark.parametrize("every", [13, slow(1)])
def test_the_standard_meanings_are_proved(every):
    claims = [(op, each) for op in with_domains(CATALOG) for each in meaning_settings(op)]
    assert len(claims) > 200
    for op, settings in claims[::every]:
        name = op.id.rpartition(".")[2] + (f" over {op.domain.name}" if op.domain else "")
        if op.id in PRODUCTS and op.domain and op.domain.parameters.get("p") in WIDE_PRIMES:
            assert judge_meaning(op, settings, seconds=1).status != "refuted", op
            continue
        status = judge_meaning(op, settings, seconds=60).status
        assert status == ("tested" if name in BEYOND_Z3 else "proved"), (op, settings)
