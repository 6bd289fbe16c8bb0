"""The records of what Z3 has proved: the laws of each spec's kernel, and vyre's own routines."""

import json
from collections.abc import Container, Iterable
from pathlib import Path

import vyre
from vyre.errors import Fault, Location, Rejected
from vyre.spec.contracts import claim
from vyre.spec.documents.text import read_text
from vyre_conform.cases import input_types
from vyre_conform.laws.formulas import LAWS
from vyre_conform.laws.verdicts import claims

PROOFS = "proofs.json"
ROUTINE_PROOFS = Path("vyre/frontend/arithmetic", PROOFS)
"""Where a checkout has the digest of each routine that is proved equal to its operator."""
_PATIENCE = 40
"""A law that is already recorded gets this multiple of Z3's time, so a busy machine loses none."""


def read_proofs(path: Path) -> dict[str, str]:
    """Returns each claim's digest by its description. A digest of another kernel is never used."""
    try:
        record = json.loads(read_text(path)) if path.exists() else {}
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict) or not all(isinstance(x, str) for x in record.values()):
        fix = "delete it, and run `vyre prove`"
        raise Rejected(
            [Fault("proofs", "this is not a record of proofs", fix, Location(str(path)))]
        )
    return record


def proved(ops: Iterable[vyre.OpSpec], only: Container[str] | None = None) -> dict[str, str]:
    """Proves the laws that the planner can use, for an op in each domain, and returns the record.

    With `only`, it tries just the claims that have those digests.
    """
    from vyre_conform.laws import proofs

    record = {}
    for op in (op for op in ops if op.elementwise):
        for law, settings in claims(op):
            usable = LAWS[law.name].provable and law.op is None and law.low is None
            if usable and not input_types(op, settings)[0].floating:
                digest = claim(op, law, settings)
                if only is not None and digest not in only:
                    continue
                if proofs.prove(op, law, settings, _PATIENCE if digest in op.proofs else 1) is True:
                    said = (law.name, op.domain, *settings.values())
                    record[", ".join(str(each) for each in said if each is not None)] = digest
    return record
