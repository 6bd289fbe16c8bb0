"""Each gate catches a planted fault, and mutants expose cases that are too weak."""

from dataclasses import replace

import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array
from tests.support.specs import elementwise, load, one_pass, write
from vyre import ops
from vyre.spec.definition import Law
from vyre_conform.cases.domains import with_domains
from vyre_conform.gates import run_gates
from vyre_conform.library import STANDARD, Library
from vyre_conform.mutation.mutants import mutants
from vyre_conform.mutation.scoring import mutate, unexplained
from vyre_conform.subject import Subject
from vyre_ops._catalog import CATALOG

COPY = "def main():\n    y[global_id] = x[global_id]"
NEIGHBOUR = """
tile = shared(U32, 256)
def main():
    tile[local_id] = x[global_id]
    barrier()
    y[global_id] = tile[local_id ^ 1]"""
BYTECODE = """
def f(a, b):
    for k in range(4):
        opcode = b >> 2 * k & 3
        if opcode == 0:
            a += b
        elif opcode == 1:
            a *= b
        elif opcode == 2:
            a ^= b
    return a"""
SERIAL = """def main():
    total = U32(0)
    for i in range(len(x)):
        total += i
    if len(x) > 0:
        y[0] = x[0] + total"""
PLANTED = [
    ("no_stub", elementwise("a"), None),
    ("category_b", elementwise(BYTECODE), None),
    ("layering", elementwise("a + b", extra='dependencies = ["tensor.add"]'), None),
    ("signature", one_pass(COPY), "def reference(x):\n    return x[:2]"),
    ("out_of_bounds", one_pass(COPY.replace("y[global_id]", "y[global_id - 1]")), None),
    (
        "out_of_bounds",
        one_pass(COPY.replace("y[global_id]", "y[2 * global_id]")).replace(
            'like = "x"', 'like = "x", clear = false'
        ),
        None,
    ),
    ("races", one_pass(NEIGHBOUR.replace("    barrier()\n", "")), None),
    ("races", one_pass("def main():\n    if local_id == 0:\n        y[0] = x[0]"), None),
    (
        "races",
        one_pass(
            "def main():\n    if global_id:\n        y[global_id] = x[0] + atomic_add(y, 0, 1)"
        ),
        None,
    ),
    (
        "empty_input",
        one_pass(COPY).replace(', like = "x"', ""),
        "def reference(x):\n    return x[0] if len(x) else 7",
    ),
    ("loop_budget", one_pass(SERIAL, "workgroup_size = 1", groups="1"), None),
    ("coverage", elementwise("a + b", extra='equivalence_classes = ["zero", "prime"]'), None),
    ("coverage", elementwise("a + b", extra="boundary_values = [-1]"), None),
]


@pytest.fixture
def subject(tmp_path):
    return lambda text: Subject(load(tmp_path / "specs", text), Library.beside(tmp_path / "specs"))


def failing(subject):
    return [name for name, faults in run_gates(subject).items() if faults]


@pytest.mark.parametrize(("gate", "text", "reference"), PLANTED, ids=[each[0] for each in PLANTED])
def test_a_gate_alone_catches_its_fault(tmp_path, subject, gate, text, reference):
    if reference:
        write(tmp_path, reference, "references/lab/op.py")
    assert failing(subject(text)) == [gate]


def test_the_law_minimum_counts_different_laws():
    op = replace(ops.get("primitive.bitwise.xor"), laws=(Law("Commutative"),) * 2)
    assert failing(Subject(op, STANDARD)) == ["law_minimums"]


def test_every_gate_has_a_planted_fault_and_a_sound_op_passes_them_all(subject):
    found = run_gates(subject(one_pass(NEIGHBOUR)))
    assert found == {name: [] for name in (*(each[0] for each in PLANTED), "law_minimums")}


def test_a_survivor_is_proved_equivalent_or_killed_by_a_rule_or_fails_the_op(tmp_path, subject):
    text = elementwise("0 if a == 0x12345678 else (a if a < b else b)")
    score = mutate(subject(text))
    assert score.equivalent > 0
    assert any("constant + 1" in change for _, change in unexplained(subject(text), score))
    write(tmp_path, 'op = "lab.op"\nwitnesses = [[0x12345678, 9]]', "rules/rare.toml")
    assert mutate(subject(text)).survivors == []


def test_rules_that_conflict_name_both_files(tmp_path, subject):
    for name, element in (("first", 0), ("second", 1)):
        write(
            tmp_path,
            f'op = "lab.op"\nlaws = [{{ name = "Identity", element = {element} }}]',
            f"rules/{name}.toml",
        )
    with pytest.raises(vyre.VyreError, match=r"second\.toml:2.*first\.toml disagree"):
        subject(elementwise("a + b")).cases()


def test_the_look_back_scan_recomputes_tiles_that_never_report(reference):
    scan = ops.get("collection.scan")
    program = scan.program(variant="look_back", workgroup_size=64, dtype="U32", ROWS=1, PATIENCE=1)
    lines = scan.variants[0].kernel.splitlines()
    silent = next(
        each.program
        for each in mutants(program)
        if each.change == "dropped call" and "publish(tile, OWN_TOTAL" in lines[each.at.line - 1]
    )
    x = random_array(np.uint32, 3000)
    sums, _ = reference.dispatch(silent, [x[1:].tobytes(), x[:1].tobytes()], vyre.DispatchConfig())
    assert sums == np.cumsum(x, dtype=np.uint32)[1:].tobytes()


@pytest.mark.slow
@pytest.mark.parametrize("op", with_domains(CATALOG), ids=lambda op: op.label)
def test_every_standard_op_passes_the_gates_and_explains_its_mutants(op):
    subject = Subject(op, STANDARD)
    assert failing(subject) == []
    assert unexplained(subject, mutate(subject)) == []
