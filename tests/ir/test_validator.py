"""Each of the validator's rules can be broken alone."""

import re
from pathlib import Path

import pytest

from vyre import ir
from vyre.ir import (
    Barrier,
    Break,
    Collective,
    Id,
    If,
    Let,
    Load,
    Loop,
    Role,
)
from vyre_conform.programs.invalid_programs import (
    INVALID,
    LANE,
    ONE,
    U32,
    X,
    calls,
    local,
    nested,
    nonzero,
    program,
)


@pytest.mark.parametrize(("id", "broken"), INVALID, ids=[id for id, _ in INVALID])
def test_one_rule_alone(id, broken):
    (fault,) = ir.validate(broken)
    assert fault.id == id
    assert re.search(r"\. Fix: .+\.$", str(fault))


def test_the_manual_lists_exactly_these_rules():
    manual = (Path(__file__).parents[2] / "docs" / "ir.md").read_text()
    table = manual.partition("## Validation")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `([a-z-]+)`", table, re.MULTILINE)) == {id for id, _ in INVALID}


@pytest.mark.parametrize(
    "valid",
    [
        program(functions=calls(32)),
        program(Let("x", nested(61))),
        local(Role.WORKGROUP, 8192),
        program(If(nonzero(Load("src", Id("group_id"), U32)), (Barrier(),))),
        program(If(nonzero(Load("dst", ONE, U32)), (Barrier(),))),
        program(Let("x", Collective("sum", (LANE,), 64, U32)), If(nonzero(X), (Barrier(),))),
        program(Loop("i", ONE, LANE, 1, (If(nonzero(LANE), (Break(),)),)), Barrier()),
    ],
)
def test_a_program_at_the_edge_of_a_rule_is_valid(valid):
    assert ir.validate(valid) == []


def test_all_faults_come_together():
    broken = program(Break(), Let("y", X), If(nonzero(LANE), (Barrier(),)), size=0)
    expected = {"stray-break", "unknown-variable", "divergent-barrier", "zero-size"}
    assert {fault.id for fault in ir.validate(broken)} == expected
