"""A spec's layout gives shapes with no data, and its faults are told at their lines."""

import numpy as np
import pytest

import vyre
from tests.support.arrays import same
from tests.support.specs import HEAD, faults, load

DIAGONAL = f"""{HEAD}archetype = "tensor"
layout = '''
require(x.ndim == 2, f"x has {{x.ndim}} axes", "pass a matrix")
pitch = x.shape[1] + 1
'''
kernel = "def main():\\n    y[global_id] = x[global_id * pitch]"
[signature]
inputs = [{{ name = "x", type = "U32" }}]
output = {{ name = "y", type = "U32", shape = "[min(x.shape)]" }}
[[passes]]
kernel = "main"
groups = "ceil_div(len(y), group_size)"
"""
X = np.arange(15, dtype=np.uint32).reshape(3, 5)


def test_formulas_shape_the_result_reach_the_kernel_and_refuse_a_call(tmp_path, backend):
    op = load(tmp_path, DIAGONAL)
    same(op(X), X.diagonal())
    assert "t0: U32[3] =" in vyre.compile(op).plan(X).explain()
    with pytest.raises(vyre.VyreError, match=r"x has 1 axes\. Fix: pass a matrix"):
        op(X[0])


@pytest.mark.parametrize(
    "formula", ["y_.shape", "x.__class__", "open('f')", "(lambda: 1)()", "1 +", "1.5"]
)
def test_a_formula_outside_the_language_is_reported_at_its_line(tmp_path, formula):
    found = faults(tmp_path, DIAGONAL.replace("x.shape[1] + 1", formula))
    assert found[0].at.line == 8


@pytest.mark.parametrize(
    "formula",
    [
        "x.shape[7]",
        "pitch",
        "1 // (x.ndim - 2)",
        "9 ** 9 ** 9",
        "x.shape ** 2",
        "x.shape | 1",
        "1 << -1",
        "len((0,) * 10**12)",
        "x.shape",
        "2**32",
    ],
)
def test_a_formula_with_no_usable_value_is_an_error_of_the_call(tmp_path, reference, formula):
    with pytest.raises(vyre.VyreError, match="Fix: "):
        load(tmp_path, DIAGONAL.replace("x.shape[1] + 1", formula))(X)


@pytest.mark.parametrize(
    ("formula", "limit"),
    [
        ("sum([sum([sum(range(4000)) for a in range(4000)]) for b in range(4000)])", "steps"),
        ("len([sum(range(4000)) for a in range(4000)])", "steps"),
        ("all((((0,) * 4000,) * 4000,) * 4000)", "steps"),
        ("len(('a' * 4000,) * 4000)", "steps"),
        ("1 << 10**12", "bits"),
        ("1 << 4000 << 4000", "bits"),
        ("prod((2**4000,) * 4000)", "bits"),
        ("len(strides((2**4000,) * 4000))", "bits"),
        ("len(merged((2**4000,) * 4000, (0,) * 4000))", "bits"),
    ],
)
def test_a_formula_that_would_take_long_meets_a_limit(tmp_path, reference, formula, limit):
    with pytest.raises(vyre.VyreError, match=rf"over [\d,]+ {limit}.*Fix: "):
        load(tmp_path, DIAGONAL.replace("x.shape[1] + 1", formula))(X)


def with_constants(formula, more=""):
    constants = f"constants = {{ ONE = 1, SPARE = 1, TABLE = {[*range(0, 800, 2)]} }}"
    spec = DIAGONAL.replace("x.shape[1] + 1", formula).replace("layout =", f"{constants}\nlayout =")
    return spec + more


@pytest.mark.parametrize(
    "formula",
    [
        "x.shape[1] + ONE",
        "TABLE[x.shape[0]]",
        "max([TABLE[k % 4] for k in range(1000)])",
        "(x.shape[1] + 3 & ~3 | ONE << 2) >> 1",
        "x.shape[1] ^ x.shape[0]",
        "(1 << 100) * 6 >> 100",
    ],
)
def test_formulas_have_constants_tables_and_bit_operators(tmp_path, reference, formula):
    same(load(tmp_path, with_constants(formula))(X), X.diagonal())


def test_a_constant_that_the_layout_reads_cannot_be_overridden(tmp_path):
    op = load(tmp_path / "a", with_constants("5 + ONE"))
    assert op.program(SPARE=2) == op.program(ONE=1)
    with pytest.raises(vyre.VyreError, match=r"the layout of lab\.op reads ONE.*Fix: "):
        op.program(ONE=2)
    variant = '[[variants]]\nname = "wide"\nrequires = ["cpu"]\nconstants = { ONE = 2 }'
    (fault,) = faults(tmp_path / "b", spec := with_constants("5 + ONE", variant))
    assert (fault.at.line, "reads ONE" in fault.problem) == (len(spec.splitlines()), True)


def test_neither_text_can_give_a_constant_a_value_that_the_other_does_not_see(tmp_path):
    assert load(tmp_path / "a", with_constants("5 + ONE\nONE = 2**0"))
    (fault,) = faults(tmp_path / "b", with_constants("4 + ONE\nONE = 2"))
    assert "another value" in fault.problem
    spec = with_constants("TABLE[3]").replace('"def main', '"TABLE = (1, 2)\\ndef main')
    assert [fault.id for fault in faults(tmp_path / "c", spec)] == ["repeated-name"]
