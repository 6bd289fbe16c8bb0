"""`vyre prove` renews the record of the routines."""

import json
from pathlib import Path

from tests.support.specs import ROOT, write
from vyre_tools.proof_records import ROUTINE_PROOFS, read_proofs

NAME = "arithmetic.u64_add"


def test_a_stale_or_unknown_entry_fails_the_check_until_it_is_renewed(vyre_command):
    record = read_proofs(ROOT / ROUTINE_PROOFS)
    write(Path(), "{}", "specs/schema/spec.schema.json")
    for change in ({NAME: "0" * 16}, {"arithmetic.f32_div": "0" * 16}, {"arithmetic.gone": "0"}):
        write(Path(), json.dumps(record | change), ROUTINE_PROOFS)
        assert vyre_command("prove", "--check", NAME).status == 1
        assert vyre_command("prove", NAME).out == "wrote 1 records\n"
        assert read_proofs(ROUTINE_PROOFS) == record
        assert vyre_command("prove", "--check", NAME).out == "up to date\n"
    assert "did you mean" in vyre_command("prove", "arithmetic.f32_ad").err
