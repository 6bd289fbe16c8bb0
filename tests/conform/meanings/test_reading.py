"""A meaning is what Python makes of its text, in the tests and in both of Z3's encodings."""

import math
from dataclasses import replace
from functools import partial

import pytest

from tests.support.meanings import op_with, spec_of
from tests.support.specs import ROOT, blocks, faults, one_pass
from vyre import ops
from vyre.ir import Type
from vyre.spec.definition import Port
from vyre_conform.cases import witnesses
from vyre_conform.meanings import proofs
from vyre_conform.meanings.evaluation import evaluate
from vyre_conform.meanings.reading import formula_of
from vyre_conform.smt.integers import Integers
from vyre_conform.smt.solver import z3
from vyre_tools.generator import docstrings

MODELLED = [
    "(a - b) * (a + 3) - ~b + -a + +b",
    "a // (b | 1) + 7 * (a % (b | 1)) + b // -5 + a % -3 + a // 8 + a // 2 ** (b % 5)",
    "(a << b % 70) + (a >> abs(b)) + a * 2 ** (b % 9) + a**3",
    "(a & 0xF0F) + (a | -8) - (b ^ 5)",
    "(0 < a <= b != 3) + 2 * (a == b) + 4 * (a > b) + 8 * (a >= -1) + 16 * (not a)",
    "(a and b) + 3 * (a % 2 or b % 3 or 9)",
    "1 << b if 0 <= b < 40 else -1 if b < 0 or b > 99 else a >> b",
    "min(a, b, 5) - max(a, -b) + abs(a) + pow(a, 2, 11)",
    "sum(k * j for k in range(1, 9, 3) for j in [1, b] if a % 8 > k)",
    "all(a % k for k in range(2, 5)) + 2 * any([b > k for k in (7, 99) if a > 0])",
]
BOUNDED = "a % 2 ** (b % 5) + (a & b) - (a | b) * 2 + (a ^ b)"
"""Of these operators the integers know only signs and bounds."""
ONLY_TESTED = ["gcd(a, b, 360)", "pow(a, abs(b), 1009)", "(a % 7 - 3) ** (b % 20)"]


def formula_and_rows(meaning, type):
    inputs = (Port("a", type), Port("b", type))
    op = replace(ops.get("primitive.math.add"), meaning=meaning, inputs=inputs)
    arrays = [each[::17] for each in witnesses.operands([type] * 2, 100)]
    return formula_of(op, {}), arrays, list(zip(*(x.tolist() for x in arrays), strict=True))


@pytest.mark.parametrize("type", [Type.I8, Type.U32, Type.I64])
@pytest.mark.parametrize("meaning", [*MODELLED, BOUNDED, *ONLY_TESTED])
def test_a_meaning_has_pythons_value(meaning, type):
    formula, arrays, rows = formula_and_rows(meaning, type)
    expected = [eval(meaning, {"a": a, "b": b, "gcd": math.gcd}) for a, b in rows]
    assert evaluate(formula, arrays).tolist() == expected
    assert formula.steps[-1].low <= min(expected) <= max(expected) <= formula.steps[-1].high


@pytest.mark.parametrize("type", [Type.I8, Type.U32])
@pytest.mark.parametrize("meaning", [*MODELLED, BOUNDED, "a // b + 3 * (a % b) + wrap(a * 77)"])
def test_z3_gives_it_the_same_value(meaning, type):
    formula, arrays, rows = formula_and_rows(meaning, type)
    vectors, integers, solver = z3.BitVecs("a b", type.bits), Integers(), z3.SimpleSolver()
    numbers = [integers.unknown(type) for _ in "ab"]
    vector = formula.fold(vectors, proofs.vector_step)
    number = integers.term(formula.fold(numbers, partial(proofs.integer_step, integers)))
    products = [[*map(integers.term, each)] for each in integers.products]
    solver.add(*integers.facts, *(x * y == value for x, y, value in products))
    for row, wanted in [*zip(rows, evaluate(formula, arrays).tolist(), strict=True)][::3]:
        pairs = [(x, z3.BitVecVal(value, type.bits)) for x, value in zip(vectors, row, strict=True)]
        found = z3.simplify(z3.substitute(vector, *pairs))
        assert (found.as_signed_long() if formula.steps[-1].low < 0 else found.as_long()) == wanted
        given = [integers.term(x) == value for x, value in zip(numbers, row, strict=True)]
        assert solver.check(*given, number == wanted) == z3.sat
        assert meaning == BOUNDED or solver.check(*given, number != wanted) == z3.unsat


def test_what_python_would_refuse_is_zero():
    formula, arrays, rows = formula_and_rows("a // b + a % b + pow(a, -1, b)", Type.U8)
    inverses = [pow(a, -1, b) if b and math.gcd(a, b) == 1 else 0 for a, b in rows]
    quotients = [a // b + a % b if b else 0 for a, b in rows]
    assert any(b == 0 for _, b in rows)
    assert evaluate(formula, arrays).tolist() == [*map(sum, zip(inverses, quotients, strict=True))]


@pytest.mark.parametrize(
    ("meaning", "column", "words"),
    [
        ("a +", 15, "invalid syntax"),
        ("a + c", 16, "'c' is not defined"),
        ("a / b", 12, "write //"),
        ("a + 0.5", 16, "has no `0.5`"),
        ("a + popcount(b)", 16, "no function popcount"),
        ("__import__('os').getpid()", 12, "no function __import__"),
        ("a.real", 12, "has no 'real'"),
        ("U32 + 1", 12, "is not an integer"),
        ("min(a)", 12, "min cannot take 1 argument"),
        ("sum(k for k in range(a))", 27, "constant bounds"),
        ("a >> b - 1", 12, "may be negative"),
        ("1 + (a << b)", 17, "over 1,024 bits"),
        ("a**b", 12, "pow(a, b, modulus)"),
        ("9**9**9**9", 15, "over 1,024 bits"),
        ("sum(a for k in range(10**30))", 12, "over 4,096 steps"),
        ("-" * 900 + "a", 12, "nests too deeply"),
        ("", 12, "not one expression"),
    ],
    ids=lambda each: str(each)[:24],
)
def test_a_fault_is_reported_at_its_place(tmp_path, meaning, column, words):
    (fault,) = faults(tmp_path, spec_of(meaning))
    assert (fault.at.line, fault.at.column) == (9, column)
    assert words in str(fault)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (spec_of("a", inputs=("F32",), output="F32"), "has floats"),
        (one_pass("def main():\n    y[global_id] = x[global_id]", 'meaning = "x"'), "has passes"),
    ],
    ids=["floats", "passes"],
)
def test_an_op_that_cannot_have_a_meaning_is_told_so(tmp_path, spec, words):
    (fault,) = faults(tmp_path, spec)
    assert fault.problem.endswith(words)
    assert spec.splitlines()[fault.at.line - 1].startswith("meaning")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"min(x, top)"', '"min(a, top)"', "'a' is not defined"),
        ('mul = "min', 'sub = "min', "the kernel has no function sub"),
        ('mul = "min', 'times = "min', "times"),
    ],
)
def test_a_fault_in_a_domains_meaning_is_reported_at_its_line(tmp_path, old, new, words):
    (text,) = blocks(ROOT / "docs/domains.md", "toml")
    (fault,) = faults(tmp_path, text := text.replace(old, new), "domains/bottleneck.toml")
    assert words in fault.problem
    assert new in text.splitlines()[fault.at.line - 1]


def test_a_docstring_states_the_meaning(tmp_path):
    op = op_with(tmp_path, "(a + b) // 2  # the mean", "(a & b) + ((a ^ b) >> 1)")
    assert "Over unbounded integers: (a + b) // 2\n" in docstrings.of_function(op)
