"""vyre bench --specs."""

import json
from types import SimpleNamespace

import pytest

from tests.support.specs import HEAD, elementwise, one_pass
from vyre_tools.bench import packs, runner

BENCH = ("bench", "--specs", "specs", "--mib", 1, "--calls", 1, "--backend", "cpu")
SPEC, REFERENCE = "specs/lab/op/spec.toml", "references/lab/op.py"
COUNTING = f"""{HEAD}archetype = "collection"
kernel = "def main():\\n    y[global_id] = global_id"
parameters = {{ n = {{ type = "U32", default = 4 }} }}
signature = {{ inputs = [], output = {{ name = "y", type = "U32", length = "n" }} }}
passes = [{{ kernel = "main", groups = "ceil_div(n, group_size)" }}]
"""
COPY = "def main():\n    y[global_id] = x[global_id]"
FULL, SMALL = "lab.op@1, 262,144 elements", "lab.op@1, 256 elements"


@pytest.fixture(autouse=True)
def modelled_clock(monkeypatch):
    """No time passes while a case is made and answered, and nothing warms up."""
    monkeypatch.setattr(runner, "WARM_UP_SECONDS", 0)
    monkeypatch.setattr(packs, "time", SimpleNamespace(perf_counter=lambda: 0))


def timings(outcome):
    return [(x["row"], x["by"], x["correct"]) for x in json.loads(outcome.out)["timings"]]


@pytest.mark.parametrize(("kernel", "status"), [("a + b", 0), ("a | b", 1)])
def test_an_op_is_timed_beside_its_reference_and_must_agree(vyre_command, file, kernel, status):
    file(SPEC, elementwise(kernel))
    file(REFERENCE, "def reference(a, b):\n    return a + b\n")
    outcome = vyre_command(*BENCH, "--json")
    assert outcome.status == status
    assert timings(outcome) == [(FULL, "vyre", not status), (FULL, "reference", True)]


def test_the_interpreter_checks_an_op_with_no_reference(vyre_command, file):
    file(SPEC, elementwise("a + b"))
    file("specs/lab/other/spec.toml", elementwise("a - b").replace("lab.op", "lab.other"))
    outcome = vyre_command(*BENCH, "lab.op", "--json")
    assert timings(outcome) == [(FULL, "vyre", True)]
    assert "lab.op@1 has no reference" in outcome.err


@pytest.mark.parametrize(
    ("spec", "larger"),
    [
        (elementwise("a", ["U32"]), (FULL, "vyre", True)),
        (one_pass(COPY), ("lab.op@1, 1,024 elements", "vyre", None)),
    ],
    ids=["elementwise", "passes"],
)
def test_a_slow_reference_gets_only_a_small_case(vyre_command, file, monkeypatch, spec, larger):
    monkeypatch.setattr(packs, "SLOW_SECONDS", 0)
    file(SPEC, spec)
    file(REFERENCE, "def reference(x):\n    assert len(x) <= 256\n    return x\n")
    outcome = vyre_command(*BENCH, "--json")
    assert outcome.status == 0
    assert timings(outcome) == [(SMALL, "vyre", True), (SMALL, "reference", True), larger]


def test_an_op_with_no_input_is_timed_on_a_long_result(vyre_command, file):
    file(SPEC, COUNTING)
    assert timings(vyre_command(*BENCH, "--json"))[-1][0] == FULL


def test_an_op_that_cannot_be_timed_does_not_stop_the_others(vyre_command, file):
    file(SPEC, elementwise("a + b"))
    file(REFERENCE, "from vyre_conform import Refused\nreference = lambda a, b: Refused(0)\n")
    file("specs/lab/other/spec.toml", elementwise("a - b").replace("lab.op", "lab.other"))
    outcome = vyre_command(*BENCH)
    assert (outcome.status, "lab.other@1, 262,144 elements" in outcome.out) == (2, True)
    assert "lab.op@1 is left out: it refuses every case" in outcome.err
    assert "leave out --crossover" in vyre_command(*BENCH, "--crossover").err
