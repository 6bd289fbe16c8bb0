"""`vyre prove` renews the records of proofs, and those in the repository are current."""

import json
from pathlib import Path

from tests.support.specs import ROOT, write
from vyre import ops
from vyre.spec.contracts import claim
from vyre_conform.cases.domains import ops_over
from vyre_conform.laws.verdicts import claims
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


def test_every_law_on_record_was_proved_of_the_kernel_as_it_is_now():
    """An edit of a shared helper would otherwise disable the laws of its ops without a word."""
    catalog = ops.get("tensor.add").home()
    stale = []
    for op in (op for op in catalog.specs() if op.proofs):
        domains = catalog.domains().values()
        forms = [op, *(form for each in domains for form in ops_over(catalog, each, [op]))]
        current = {claim(form, law, settings) for form in forms for law, settings in claims(form)}
        if not current.issuperset(op.proofs):
            stale.append(op.key)
    assert not stale, "run `vyre prove` on these ops"
