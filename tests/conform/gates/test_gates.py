"""Each gate catches a planted fault."""

from dataclasses import replace

import pytest

import vyre
from tests.support.specs import elementwise, load, one_pass, write
from vyre import ops
from vyre.spec.definition import Example, Law
from vyre_conform.cases.domains import with_domains
from vyre_conform.gates import run_gates
from vyre_conform.library import STANDARD, Library
from vyre_conform.search.coverage import with_reaching_cases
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
CANCELLING = """tile = shared(U32, 2, clear=False)
def main():
    y[global_id] = x[global_id] ^ tile[0] ^ tile[1]"""
LOST_UPDATE = """def main():
    if local_id == 0:
        old = atomic_load(y, 0)
        other = atomic_load(y, 1)
        atomic_store(y, 0, max(old, other, x[global_id]))"""
PLANTED = [
    ("answer_key", elementwise("a + b"), None),
    ("assertions", elementwise("def f(a, b):\n    assert a != 0\n    return a + b"), None),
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
    ("races", one_pass(LOST_UPDATE), None),
    ("out_of_bounds", one_pass(CANCELLING.replace("tile[0] ^ tile[1]", "tile[0] >> 31")), None),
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


def with_an_example(subject):
    """The gates use only an example's inputs."""
    example = Example(((1, 2),) * len(subject.op.inputs), None)
    return replace(subject, op=replace(subject.op, examples=(example,)))


def failing(subject):
    return [name for name, faults in run_gates(subject).items() if faults]


@pytest.mark.parametrize(("gate", "text", "reference"), PLANTED, ids=[each[0] for each in PLANTED])
def test_a_gate_alone_catches_its_fault(tmp_path, subject, gate, text, reference):
    if reference:
        write(tmp_path, reference, "references/lab/op.py")
    checked = subject(text)
    assert failing(checked if gate == "answer_key" else with_an_example(checked)) == [gate]


def test_unwritten_words_do_not_cancel_on_the_interpreter(subject):
    with vyre.use("reference"):
        assert subject(one_pass(CANCELLING)).op([0]).tolist() != [0]


def test_the_law_minimum_counts_different_laws():
    op = replace(ops.get("primitive.bitwise.xor"), laws=(Law("Commutative"),) * 2)
    assert failing(Subject(op, STANDARD)) == ["law_minimums"]


def test_every_gate_has_a_planted_fault_and_a_sound_op_passes_them_all(subject):
    found = run_gates(with_an_example(subject(one_pass(NEIGHBOUR))))
    assert found == {name: [] for name in (*(each[0] for each in PLANTED), "law_minimums")}


def test_rules_that_conflict_name_both_files(tmp_path, subject):
    for name, element in (("first", 0), ("second", 1)):
        write(
            tmp_path,
            f'op = "lab.op"\nlaws = [{{ name = "Identity", element = {element} }}]',
            f"rules/{name}.toml",
        )
    with pytest.raises(vyre.VyreError, match=r"second\.toml:2.*first\.toml disagree"):
        subject(elementwise("a + b")).cases()


@pytest.mark.slow
@pytest.mark.parametrize("op", with_domains(CATALOG), ids=lambda op: op.label)
def test_every_standard_op_passes_the_gates(op):
    assert failing(with_reaching_cases(Subject(op, STANDARD))) == []
