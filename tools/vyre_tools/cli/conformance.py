"""The commands that hold ops to their answer keys: check, infer, freeze, prove and append-only."""

import os
import sys
from collections import Counter
from dataclasses import asdict
from fnmatch import fnmatchcase
from itertools import chain
from json import dumps
from pathlib import Path
from typing import Annotated, Any

import typer

import vyre
from vyre.backends import selection
from vyre.documents.text import read_text
from vyre.errors import VyreError, suggest
from vyre.lang.catalog import Catalog
from vyre_conform import goldens, inference
from vyre_conform.cases import specialisations
from vyre_conform.domains import ops_over, with_domains
from vyre_conform.gates import run_gates
from vyre_conform.laws import describe
from vyre_conform.library import STANDARD, Library
from vyre_conform.mutation import Score, mutate, unexplained
from vyre_conform.parity import check_parity
from vyre_conform.reference import find_reference
from vyre_conform.subject import Subject
from vyre_conform.verdicts import can_prove, claims, judge, refutation, settings_of
from vyre_tools.append_only import RELEASE_FILE, broken_promises, last_release
from vyre_tools.cli import common
from vyre_tools.cli.authoring import SpecsOption, checkout
from vyre_tools.loader import load_catalog, spec_path
from vyre_tools.proof_records import PROOFS, proved, read_proofs

WITNESSES = 1_000_000

IdsArgument = Annotated[
    list[str] | None,
    typer.Argument(help="Ids, with @VERSION if need be, or domains; * matches anything."),
]


def catalog_of(specs: Path | None) -> Catalog[vyre.OpSpec]:
    """A pack's ops come straight from its specs, and the standard ones from the library."""
    from vyre_ops._catalog import CATALOG

    return load_catalog(specs, CATALOG) if specs else CATALOG


def select(ids: list[str] | None, specs: Path | None) -> tuple[list[vyre.OpSpec], Library]:
    """The ops that match, in each domain too, and their answer keys."""
    chosen = _matching(ids, with_domains(catalog_of(specs)))
    return chosen, Library.beside(specs) if specs else STANDARD


def _matching(ids: list[str] | None, known: list[vyre.OpSpec]) -> list[vyre.OpSpec]:
    def matches(op: vyre.OpSpec, pattern: str) -> bool:
        names = (op.id, op.key, op.path, op.label, *([op.domain.name] if op.domain else ()))
        return any(fnmatchcase(name, pattern) for name in names)

    for pattern in ids or ():
        if not any(matches(op, pattern) for op in known):
            otherwise = "run `vyre generate` if its spec is new, or pass --specs for a pack"
            raise VyreError(
                f"no op matches {pattern!r}", suggest(pattern, [op.id for op in known], otherwise)
            )
    return [op for op in known if not ids or any(matches(op, pattern) for pattern in ids)]


def _checked(subject: Subject) -> dict[str, Any]:
    """The pipeline. Mutants mean nothing, and are not run, once something else has failed."""
    op = subject.op
    failures = [
        f"{fault} [{gate}]" for gate, faults in run_gates(subject).items() for fault in faults
    ]
    everywhere = specialisations(subject.op, exhaustive=True)
    parity = check_parity(selection.current(), subject, everywhere=everywhere)
    verdicts = [
        judge(op, *claim, WITNESSES, library=subject.library)
        for claim in claims(op, subject.rules.laws)
    ]
    failures += [each.message for each in parity.mismatches]
    failures += [f"is declined by the backend: {parity.declined}"] * bool(parity.declined)
    failures += [refutation(subject.op, each) for each in verdicts if each.status == "refuted"]
    score = Score() if failures else mutate(subject)
    return {
        "op": op.label,
        "oracle": parity.oracle,
        "cases": parity.cases,
        "goldens": parity.goldens,
        "laws": [asdict(verdict) for verdict in verdicts],
        "mutants": asdict(score),
        "failures": failures + unexplained(subject, score),
    }


def check(
    ids: IdsArgument = None,
    wgsl: Annotated[
        Path | None, typer.Option(help="Check this hand-written vyre_op instead.")
    ] = None,
    specs: SpecsOption = None,
    backend: common.BackendOption = None,
    adapter: common.AdapterOption = None,
    json: common.JsonOption = False,
) -> None:
    """Run the gates, the references, the goldens, the laws and the mutants of ops."""
    ops, library = select(ids, specs)
    if wgsl:
        _check_handwritten([op for op in ops if not op.domain], library, wgsl, backend, adapter)
        return
    reports = []
    with common.using(backend, adapter), common.working("starting") as status:
        for op in ops:
            status.update(op.label)
            reports.append(_checked(Subject(op, library)))
    if json:
        common.print_json(reports)
    else:
        _print_reports(reports)
    if any(report["failures"] for report in reports):
        raise typer.Exit(common.FAILED_CHECK)


def _check_handwritten(
    ops: list[vyre.OpSpec], library: Library, path: Path, backend: str | None, adapter: str | None
) -> None:
    from vyre.backends.wgpu import open_adapter
    from vyre_conform.handwritten import check_handwritten

    if len(ops) != 1 or backend not in (None, "wgpu"):
        raise VyreError(
            "--wgsl checks one op on wgpu", "name one op, with @VERSION if it has several"
        )
    device = open_adapter(adapter or os.environ.get("VYRE_ADAPTER"))
    if faults := list(check_handwritten(device, Subject(ops[0], library), read_text(path))):
        print(
            *(f"{path} {fault}. Fix: correct the kernel." for fault in faults),
            sep="\n",
            file=sys.stderr,
        )
        raise typer.Exit(common.FAILED_CHECK)
    print(f"{path} equals the reference of {ops[0].key} on {device.adapter}")


def _print_reports(reports: list[dict[str, Any]]) -> None:
    def row(report: dict[str, Any]) -> list[object]:
        laws = Counter(verdict["status"] for verdict in report["laws"])
        counts = [
            report["cases"],
            report["goldens"],
            laws["proved"],
            laws["tested"],
            report["mutants"]["killed"],
        ]
        return [report["op"], report["oracle"], *counts, "FAILED" if report["failures"] else "ok"]

    headings = (
        "op",
        "oracle",
        "cases",
        "goldens",
        "laws proved",
        "only tested",
        "mutants killed",
        "result",
    )
    common.print_table(headings, map(row, reports))
    for report in reports:
        for failure in report["failures"]:
            print(
                f"{report['op']} {failure}. Fix: correct the spec, or see docs/conformance.md.",
                file=sys.stderr,
            )
    if not can_prove():
        print("No law was proved: that needs vyre's extra `prove`.", file=sys.stderr)


def infer(
    id: Annotated[str, typer.Argument(help="An op's id.")], specs: SpecsOption = None
) -> None:
    """List the laws that an op obeys, ready to paste into its spec."""
    for op in (op for op in select([id], specs)[0] if not op.domain):
        print(f"# {op.key}\nlaws = [")
        with vyre.use("reference"):
            for law in inference.infer(op):
                statuses = {judge(op, law, each, 10_000).status for each in settings_of(op, law)}
                if "refuted" not in statuses:
                    print(f"    {describe(law)},  # {max(statuses)}")
        print("]")


def freeze(ids: IdsArgument = None, specs: SpecsOption = None) -> None:
    """Write the goldens that are missing, from the references. None is ever changed."""
    ops, library = select(ids, specs)
    written = [path for op in ops for path in goldens.freeze(op, library)]
    for op in ops:
        if find_reference(op, library) is None:
            parts = ("domains", op.domain.name) if op.domain else op.path.split(".")
            place = library.references.joinpath(*parts)
            print(f"{op.label} gets goldens once it has a reference, {place}.py", file=sys.stderr)
    print(f"wrote {len(written)} files of goldens")


def prove(
    ids: IdsArgument = None,
    specs: SpecsOption = None,
    check: Annotated[bool, typer.Option("--check", help="Write nothing; fail on drift.")] = False,
) -> None:
    """Record beside each spec the laws that Z3 proves, which vyre.compile may then rewrite by."""
    if not can_prove():
        raise VyreError("proofs need Z3", "install vyre's extra `prove`")
    root, drift = specs or checkout() / "specs", []
    for op in _matching(ids, (catalog_of(specs) if specs else load_catalog(root)).specs()):
        path = (root / spec_path(op.id, op.version)).with_name(PROOFS)
        forms = (ops_over(op.home(), each, [op]) for each in op.home().domains().values())
        record, old = proved(chain([op], *forms)), read_proofs(path)
        # A faster machine may prove more, and that is no fault of the record.
        if not old.items() <= record.items() or (record != old and not check):
            drift.append(path)
            if not check:
                path.write_bytes(f"{dumps(record, indent=1)}\n".encode())
    if check and drift:
        print(
            *(f"{path} holds what is not proved. Fix: run `vyre prove`." for path in drift),
            sep="\n",
            file=sys.stderr,
        )
        raise typer.Exit(common.FAILED_CHECK)
    print(f"wrote {len(drift)} records; run `vyre generate`" if drift else "up to date")


def append_only(
    base: Annotated[
        str | None, typer.Argument(help=f"A commit; by default the one in {RELEASE_FILE}.")
    ] = None,
    specs: SpecsOption = None,
) -> None:
    """Fail if a golden or an op's interface differs from what a commit published."""
    folder = specs or checkout() / "specs"
    base = base or last_release(folder.resolve().parent)
    if base is None:
        print(f"There is no {RELEASE_FILE} file, so nothing has been released to compare with.")
    elif faults := broken_promises(folder, base):
        print(*faults, sep="\n", file=sys.stderr)
        raise typer.Exit(common.FAILED_CHECK)
    else:
        print(f"Everything that {base} published is unchanged.")
