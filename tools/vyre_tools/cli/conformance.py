"""The commands that check ops: check, infer, freeze and append-only."""

import io
import os
import sys
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

import vyre
from vyre import files
from vyre.errors import VyreError
from vyre.spec.documents.text import read_text
from vyre_conform.cases import goldens
from vyre_conform.cases.domains import with_domains
from vyre_conform.laws import inference
from vyre_conform.laws.archetypes import ARCHETYPES
from vyre_conform.laws.formulas import describe
from vyre_conform.laws.verdicts import can_prove, judge, settings_of
from vyre_conform.library import STANDARD, Library
from vyre_conform.reference import find_reference, require_owners
from vyre_conform.subject import Subject
from vyre_tools import git
from vyre_tools.append_only import RELEASE_FILE, broken_promises, releases
from vyre_tools.checking import check_ops
from vyre_tools.cli import common
from vyre_tools.cli.changes import changed_among
from vyre_tools.cli.choosing import IdsArgument, SpecsOption, catalog_of, checkout, matching


def select(
    ids: list[str] | None, specs: Path | None, *, as_edited: bool = False, since: str | None = None
) -> tuple[list[vyre.OpSpec], Library]:
    """Returns the ops that match, including their forms in domains, and their answer keys.

    With `since`, a commit, it returns only those that have changed, which may be none.
    """
    library = Library.beside(specs) if specs else STANDARD
    if since is not None:
        return changed_among(ids or [], specs, library, since), library
    catalog = catalog_of(specs, as_edited=as_edited)
    if as_edited:
        require_owners(catalog, library)
    return matching(ids, with_domains(catalog)), library


def check(
    ids: IdsArgument = None,
    wgsl: Annotated[
        Path | None, typer.Option(help="Check this hand-written vyre_op instead.")
    ] = None,
    changed: Annotated[
        bool,
        typer.Option("--changed", help="Only the ops that changes, or the named files, concern."),
    ] = False,
    base: Annotated[
        str | None, typer.Option(help="The commit for --changed to compare with. Default: HEAD.")
    ] = None,
    specs: SpecsOption = None,
    backend: common.BackendOption = None,
    adapter: common.AdapterOption = None,
    json: common.JsonOption = False,
) -> None:
    """Run the gates, the references, the goldens, the laws and the mutants of ops."""
    if not (ids or specs) and Path("specs").is_dir():
        checkout()  # This raises in a pack's folder, where only the standard ops would be checked.
    since = "HEAD" if changed and base is None else base
    ops, library = select(ids, specs, as_edited=True, since=since)
    if not ops:
        print("[]" if json else f"nothing changed since {since} that needs a check")
        return
    if wgsl:
        plain = [op for op in ops if not op.domain]
        current = [op for op in plain if not op.replaced_by]
        _check_handwritten(current or plain, library, wgsl, backend, adapter)
        return
    ops = _checkable(ops, library)
    with common.using(backend, adapter), common.working("starting") as status:
        reports = check_ops(ops, library, status.update)
    if json:
        common.print_json(reports)
    else:
        _print_reports(reports, library)
    if any(report["failures"] for report in reports):
        raise typer.Exit(common.FAILED_CHECK)


def _checkable(ops: list[vyre.OpSpec], library: Library) -> list[vyre.OpSpec]:
    """Leaves out, with a note, the ops that have no cases until their domain has a reference."""
    waiting: dict[Path, list[vyre.OpSpec]] = {}
    for op in (op for op in ops if op.domain and op.shaped):
        own, standard = (_reference_path(op, each) for each in (library, STANDARD))
        if not (own.is_file() or standard.is_file() or Subject(op, library).cases()):
            waiting.setdefault(own, []).append(op)
    for path, left in waiting.items():
        names = ", ".join(dict.fromkeys(op.id for op in left))
        problem = f"{names} cannot be checked in {path.stem}, which has no reference"
        error = VyreError(problem, f"write {os.path.relpath(path)}")
        if not (ops := [op for op in ops if op not in left]):
            raise error
        print(f"note: {error}", file=sys.stderr)
    return ops


def _reference_path(op: vyre.OpSpec, library: Library) -> Path:
    """Returns where an op's reference belongs, or for an op in a domain, the domain's."""
    parts = ("domains", op.domain.name) if op.domain else op.path.split(".")
    return library.references.joinpath(*parts).with_suffix(".py")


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


def _print_reports(reports: list[dict[str, Any]], library: Library) -> None:
    def row(report: dict[str, Any]) -> list[object]:
        laws = Counter(verdict["status"] for verdict in report["laws"])
        meanings = {verdict["status"] for verdict in report["meanings"]}
        counts = [
            report["cases"],
            report["goldens"],
            laws["proved"],
            laws["tested"],
            next((x for x in ("refuted", "tested", "proved") if x in meanings), "none"),
            report["mutants"]["killed"],
            report["mutants"]["waived"],
        ]
        return [report["op"], report["oracle"], *counts, "FAILED" if report["failures"] else "ok"]

    headings = (
        "op",
        "oracle",
        "cases",
        "goldens",
        "laws proved",
        "only tested",
        "meaning",
        "mutants killed",
        "waived",
        "result",
    )
    common.print_table(headings, map(row, reports))
    for report in reports:
        for failure in report["failures"]:
            print(report["op"], failure, file=sys.stderr)
        if report["rule"]:
            print(f"\n# A new .toml file in {library.rules}\n{report['rule']}", file=sys.stderr)
    if not can_prove():
        print("No law was proved: that needs vyre's extra `prove`.", file=sys.stderr)


def infer(
    id: Annotated[str, typer.Argument(help="An op's id.")], specs: SpecsOption = None
) -> None:
    """List the laws that an op obeys, ready to paste into its spec."""
    for op in matching([id], catalog_of(specs, as_edited=True, check_laws=False).specs()):
        found = []
        # What the kernel prints must not come between the laws.
        with vyre.use("reference"), redirect_stdout(io.StringIO()):
            for law in inference.infer(op):
                statuses = {judge(op, law, each, 10_000).status for each in settings_of(op, law)}
                if "refuted" not in statuses:
                    found.append(f"    {describe(law)},  # {max(statuses)}")
        print(f"# {op.key}", "laws = [", *found, "]", sep="\n")
        if len(found) < (least := ARCHETYPES[op.archetype].laws):
            print(
                f'# {op.archetype} needs at least {least}. The archetype "elementwise" needs none.'
            )


def freeze(ids: IdsArgument = None, specs: SpecsOption = None) -> None:
    """Write the missing goldens from the references. Existing goldens never change."""
    if not specs:
        checkout()  # This raises in a pack's folder, where nothing would be frozen.
    ops, library = select(ids, specs, as_edited=True)
    written = dict(each for op in ops for each in goldens.missing_files(op, library).items())
    files.write(written)
    lacking = {
        op.domain.name if op.domain else op.label: _reference_path(op, library)
        for op in ops
        if find_reference(op, library) is None
    }
    for name, place in lacking.items():
        print(f"{name} gets goldens once it has a reference, {place}", file=sys.stderr)
    print(f"wrote {len(written)} files of goldens")


def append_only(
    base: Annotated[
        str | None, typer.Argument(help=f"A commit; by default each that changed {RELEASE_FILE}.")
    ] = None,
    specs: SpecsOption = None,
) -> None:
    """Fail if a golden or an op's interface differs from what a commit published."""
    folder = specs or checkout() / "specs"
    root = folder.resolve().parent
    commits = [base] if base else releases(root)
    if faults := [fault for commit in commits for fault in broken_promises(folder, commit)]:
        print(*dict.fromkeys(faults), sep="\n", file=sys.stderr)
        raise typer.Exit(common.FAILED_CHECK)
    if not commits:
        print(f"No commit here has a file {RELEASE_FILE}, so nothing has been released to compare.")
    elif not base and git.is_shallow(root):
        print("The clone is shallow, so only its own commits were compared. They agree.")
    else:
        print(f"Everything that {', '.join(commits)} published is unchanged.")
