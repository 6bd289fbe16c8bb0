"""Mutants expose cases that are too weak, and a waiver excuses only what no search can kill."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array
from tests.support.specs import elementwise, load, one_pass, write
from vyre import ops
from vyre_conform import cases
from vyre_conform.cases.domains import with_domains
from vyre_conform.library import STANDARD, Library
from vyre_conform.mutation import running
from vyre_conform.mutation.running import Runner
from vyre_conform.mutation.schemata import schemata
from vyre_conform.mutation.scoring import mutate
from vyre_conform.mutation.waivers import rule_for
from vyre_conform.search.forms import Form, forms_of
from vyre_conform.subject import Subject
from vyre_ops._catalog import CATALOG

FIRST = "def main():\n    if local_id == 0:\n        y[0] = x[0]"
EVERY_CHANGE = """
tile = shared(U32, 256)
def mix(a, k):
    total = 0xFF  # Größe
    for i in range(1, k % 5):
        total += (a >> i) * 3 | rotl(a, 7) ^ ~k
        if total in (4, 5) or not 3 < a <= 90 and k != 2:
            break
    return min(total, a) if a - k * 2 >= 7 else 1
def main():
    tile[local_id] = mix(x[global_id], local_id)
    barrier()
    y[global_id] = tile[local_id ^ 1] + group_sum(
        tile[local_id] // 3
    )"""


@pytest.fixture
def subject(tmp_path):
    return lambda text: Subject(load(tmp_path / "specs", text), Library.beside(tmp_path / "specs"))


def score(subject):
    return mutate([subject])[0]


def changes(mutants):
    return sorted(each.changed_line for each in mutants)


def schema_of(form):
    (schema,) = schemata(form, lambda _: True)
    return schema


def test_each_mutant_does_what_its_diff_says(subject, reference):
    """A schema with one mutant selected gives the results of the text with that change made."""
    made = subject(one_pass(EVERY_CHANGE, "workgroup_size = 4\nworkgroup_sizes = [4]"))
    schema, op = schema_of(next(forms_of(made))), made.op
    runner = Runner(op, schema)
    case = cases.Case({}, ()).holding([np.array([0, 4, 5, 9, 77, 91, 1 << 31, 3], np.uint32)])
    (call,) = runner.calls([case])
    assert (call.outputs["y"],) == cases.dispatch(reference, op, op.program(), case)
    assert len({each.change for each in schema.numbers}) > 30
    for mutant in schema.numbers:
        if (outputs := runner.outputs(mutant, call)) and mutant.change != "dropped barrier":
            edited = replace(op, kernel=mutant.text()).program()
            assert (outputs["y"],) == cases.dispatch(reference, op, edited, case), mutant.diff()


def test_a_call_is_skipped_only_if_it_cannot_kill(subject, monkeypatch):
    monkeypatch.setattr(running, "_UNTRACED", 0)
    kernel = EVERY_CHANGE.replace("= mix(", "= 1 + mix(")
    made = subject(one_pass(kernel, "workgroup_size = 4\nworkgroup_sizes = [4]"))
    runner = Runner(made.op, schema := schema_of(next(forms_of(made))))
    inputs = ([], [0], [4, 5, 9, 77], [91, 1 << 31, 3, 0, 8])
    calls = runner.calls(cases.Case({}, ()).holding([np.array(x, np.uint32)]) for x in inputs)
    for mutant, call in product(schema.numbers, calls):
        differs = runner.outputs(mutant, call) != call.outputs
        assert bool(runner.killer(mutant, [call])) == differs, mutant.diff()


def test_z3_kills_a_rare_mutant_and_shows_another_equivalent(subject):
    found = score(subject(elementwise("7 if a * 0x9E3779B1 == 0x12345678 else a if a < b else b")))
    assert changes(found.equivalent) == [
        "7 if a * 0x9E3779B1 == 0x12345678 else a if a <= b else b"
    ]
    assert found.unexplained == []
    needles = [np.frombuffer(case.inputs[0], np.uint32) * 0x9E3779B1 for case in found.found]
    assert 0x12345678 in np.concatenate(needles)


def test_repeated_squaring_is_given_to_z3_without_being_multiplied_out(subject):
    squarings = "    a *= a\n" * 36
    kernel = f"def op(a, b):\n{squarings}    return a if a < b else b"
    found = score(subject(elementwise(kernel, ("U64", "U64"), "U64")))
    assert "return a if a <= b else b" in changes([*found.equivalent, *found.unexplained])


def test_a_branch_that_no_case_takes_fails_until_a_witness_does(tmp_path, subject):
    text = one_pass("def main():\n    y[global_id] = 7 if x[0] * 0x9E3779B1 == 5 else x[global_id]")
    assert "never taken" in {each.change for each in score(subject(text)).unexplained}
    needle = 5 * pow(0x9E3779B1, -1, 1 << 32) % (1 << 32)
    write(tmp_path, f'op = "lab.op"\nwitnesses = [[[{needle}]]]', "rules/rare.toml")
    assert score(subject(text)).unexplained == []


def test_a_mutant_that_only_races_or_never_ends_is_killed(subject):
    kernel = """tile = shared(U32, 16)
def main():
    tile[local_id] = x[global_id]
    barrier()
    total = tile[local_id ^ 1]
    for _ in range(x[global_id] % 2):
        y[global_id] += total"""
    found = score(subject(one_pass(kernel, "workgroup_size = 16\nworkgroup_sizes = [16]")))
    assert {"dropped barrier", "bound - 1"} <= {each.change for each in found.killed}
    assert found.unexplained == []


def test_a_barrier_between_atomics_cannot_be_dropped(subject):
    kernel = """counts = shared(U32, 64)
def main():
    atomic_add(counts, x[global_id] % 64, 1)
    barrier()
    y[global_id] = atomic_load(counts, local_id)"""
    assert "dropped barrier" in {each.change for each in score(subject(one_pass(kernel))).killed}


def test_a_waiver_covers_one_mutant(tmp_path, subject):
    text = one_pass(FIRST + "\n    if local_id == 0:\n        y[1] = x[1]", groups="1")
    first, second = score(made := subject(text)).unexplained
    assert (first.diff(), first.occurrence, second.occurrence) == (second.diff(), 1, 2)
    write(
        tmp_path, rule_for(made.op, [second]).replace('""', '"Any lane may write."'), "rules/a.toml"
    )
    found = score(subject(text))
    assert (found.waived, found.unexplained, found.rejected_waivers) == ([second], [first], [])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('line = "if local_id == 0:"\nchanges = ["constant + 1"]', None),
        ('line = "y[0] = x[0]"\nchanges = ["dropped store"]', "that a case kills"),
        ('line = "y[0] = x[0]"\nmutant = "y[0] = x[1]"', "that a case kills"),
        ('line = "y[0] = x[0]"\nmutant = "y[0] = x[9]"', "names no mutant"),
        ('line = "if local_id == 0:"\nmutant = ["if local_id == 1:"]', None),
        ('line = "if local_id == 0:"\nmutant = ["if local_id == 1:", "if False:"]', "a case kills"),
    ],
)
def test_a_waiver_of_no_survivor_is_rejected(tmp_path, subject, keys, words):
    write(
        tmp_path, f'op = "lab.op"\n[[survivors]]\n{keys}\nreason = "It is alike."', "rules/a.toml"
    )
    found = score(subject(one_pass(FIRST, groups="1")))
    if words:
        assert [words in each for each in found.rejected_waivers] == [True]
    else:
        assert (found.rejected_waivers, found.unexplained, len(found.waived)) == ([], [], 1)


def test_a_waiver_is_rejected_if_only_the_longer_search_kills_its_mutant(tmp_path, subject):
    line = "7 if a * 0x9E3779B1 == 0x12345678 else a ^ b"
    keys = f'line = "{line}"\nmutant = "8{line[1:]}"\nreason = "No input gets there."'
    write(tmp_path, f'op = "lab.op"\n[[survivors]]\n{keys}', "rules/a.toml")
    (rejected,) = score(subject(elementwise(line))).rejected_waivers
    assert f"+ 8{line[1:]}" in rejected


def test_a_shared_text_is_held_to_all_of_its_ops_and_a_standard_one_to_none(tmp_path, subject):
    helper = "kernel = '''\ndef scaled(x, k):\n    return x * k + (k >> 4)\n'''"
    write(tmp_path / "specs", helper, "helpers/scaling.toml")
    uses = 'helpers = ["scaling", "modular"]\nconstants = { MODULUS = 7 }'
    text = elementwise("scaled(a, b & 15) ^ mul(a, b)", extra=uses)
    alone = score(subject(text))
    assert {each.source.name for each in alone.killed} == {"kernel", "helpers.scaling"}
    assert "return x * k + (k >> 5)" in changes(alone.equivalent)
    other = elementwise("scaled(a, b)", extra=uses).replace("lab.op", "lab.all")
    write(tmp_path / "specs", other, "lab/all/spec.toml")
    assert "return x * k + (k >> 5)" in changes(score(subject(text)).killed)


def test_the_look_back_scan_recomputes_tiles_that_never_report(reference):
    made = Subject(scan := ops.get("collection.scan"), STANDARD)
    made.rules.constants |= {"ROWS": 1, "PATIENCE": 1}

    def is_silent(mutant):
        return mutant.change == "dropped call" and "publish(tile, OWN_TOTAL" in mutant.statement

    (schema,) = schemata(Form(made, scan.settle({"dtype": "U32"}), "look_back"), is_silent)
    silent, x = schema.alone(*schema.numbers), random_array(np.uint32, 3000)
    sums, _ = reference.dispatch(silent, [x[1:].tobytes(), x[:1].tobytes()], vyre.DispatchConfig())
    assert sums == np.cumsum(x, dtype=np.uint32)[1:].tobytes()


@pytest.mark.slow
def test_the_standard_ops_explain_every_mutant_that_survives():
    scores = mutate([Subject(op, STANDARD) for op in with_domains(CATALOG)])
    assert [each.diff() for found in scores for each in found.unexplained] == []
    assert [each for found in scores for each in found.rejected_waivers] == []
