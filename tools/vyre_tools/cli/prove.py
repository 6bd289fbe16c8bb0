"""The command `prove`, which renews the records of what Z3 has proved."""

import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import chain
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from vyre import files
from vyre.errors import VyreError, install, suggest
from vyre_conform.cases.domains import ops_over
from vyre_conform.laws.verdicts import can_prove
from vyre_conform.routines.listing import FAMILY, routines
from vyre_tools.cli import common
from vyre_tools.cli.choosing import IdsArgument, SpecsOption, catalog_of, checkout, matching
from vyre_tools.loader import load_catalog, spec_path
from vyre_tools.proof_records import PROOFS, ROUTINE_PROOFS, proved, read_proofs

_Records = Iterator[tuple[Path, dict[str, str]]]


def prove(
    ids: IdsArgument = None,
    specs: SpecsOption = None,
    check: Annotated[bool, typer.Option("--check", help="Only fail if a record is stale.")] = False,
) -> None:
    """Record the laws that Z3 proves, for vyre.compile, and the routines of vyre's arithmetic."""
    if not can_prove():
        raise VyreError("proofs need Z3", install("prove"))
    of_routines = [each for each in ids or () if not specs and each.startswith(f"{FAMILY}.")]
    of_ops = [each for each in ids or () if each not in of_routines]
    records = [*_of_laws(of_ops, specs, check=check)] if of_ops or not ids else []
    if of_routines or not (ids or specs):
        records += _of_routines(of_routines or ["*"], check=check)
    drift = {path: record for path, record in records if record != read_proofs(path)}
    if check and drift:
        for path in drift:
            print(f"{path} holds what is not proved. Fix: run `vyre prove`.", file=sys.stderr)
        raise typer.Exit(common.FAILED_CHECK)
    files.write({path: f"{dumps(record, indent=1)}\n".encode() for path, record in drift.items()})
    then = "; run `vyre generate`" if of_ops or not ids else ""
    print(f"wrote {len(drift)} records{then}" if drift else "up to date")


def _of_laws(ids: list[str], specs: Path | None, *, check: bool) -> _Records:
    root = specs or checkout() / "specs"
    for op in matching(ids, (catalog_of(specs) if specs else load_catalog(root)).specs()):
        path = (root / spec_path(op.id, op.version)).with_name(PROOFS)
        forms = (ops_over(op.home(), each, [op]) for each in op.home().domains().values())
        # A faster machine may prove more, which does not make the record wrong.
        yield path, proved(chain([op], *forms), {*read_proofs(path).values()} if check else None)


def _of_routines(patterns: list[str], *, check: bool) -> _Records:
    """Proves the routines that have changed, or with `check`, those that are on record."""
    from vyre_conform.routines import proofs

    path, names = checkout() / ROUTINE_PROOFS, [each.name for each in routines()]
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise VyreError(f"no routine matches {pattern!r}", suggest(pattern, names))
    old, record = read_proofs(path), dict[str, str]()
    for routine in (each for each in routines() if each.is_provable):
        is_current = old.get(routine.name) == routine.digest
        if not any(fnmatchcase(routine.name, each) for each in patterns):
            record |= {routine.name: old[routine.name]} if routine.name in old else {}
        elif is_current != check:
            record |= {routine.name: routine.digest} if is_current else {}
        elif (answer := proofs.prove(routine)) is True:
            record[routine.name] = routine.digest
        elif answer is False:
            print(f"Z3 cannot tell whether {routine.name} is right.", file=sys.stderr)
        else:
            operands = ", ".join(map(hex, answer))
            print(f"{routine.name} is wrong for {operands}. Fix: correct it.", file=sys.stderr)
            raise typer.Exit(common.FAILED_CHECK)
    yield path, record
