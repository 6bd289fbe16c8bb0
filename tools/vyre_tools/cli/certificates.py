"""The commands that make and read certificates: certify, verify-cert and matrix."""

import sys
from dataclasses import asdict, astuple
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from vyre.backends import selection
from vyre.errors import VyreError
from vyre.spec.documents.text import escaped
from vyre_conform.certification import certificate
from vyre_conform.certification.matrix import support
from vyre_conform.library import STANDARD, Library
from vyre_tools.cli import common
from vyre_tools.cli.choosing import SpecsOption, catalog_of
from vyre_tools.cli.conformance import select


def certify(
    strength: Annotated[str, typer.Option(help="fast, standard or legendary.")] = "standard",
    ops: Annotated[
        list[str] | None, typer.Option("--ops", help="Only these ops; * matches anything.")
    ] = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", help="Write JSON here.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write an HTML report here.")] = None,
    deadline: Annotated[float, typer.Option(min=1, help="Seconds for each dispatch.")] = 60,
    specs: SpecsOption = None,
    backend: common.BackendOption = None,
    adapter: common.AdapterOption = None,
    scheduler: common.SchedulerOption = None,
    json: common.JsonOption = False,
) -> None:
    """Certify a backend."""
    from vyre_conform import certify

    chosen, library = select(ops, specs)
    common.destinations(output, html)
    name = backend or (selection.for_an_adapter() if adapter else None)
    with common.working("starting") as status:
        made = certify(
            name,
            chosen,
            strength,
            adapter=adapter,
            library=library,
            deadline=deadline,
            scheduler=scheduler,
            progress=status.update,
        )
    common.save(
        (output, lambda: dumps(made, indent=1) + "\n"), (html, lambda: certificate.to_html(made))
    )
    print(dumps(made, indent=1) if json else certificate.to_text(made).rstrip())
    if not certificate.passed(made):
        raise typer.Exit(common.FAILED_CHECK)


def verify_cert(file: Path, specs: SpecsOption = None, json: common.JsonOption = False) -> None:
    """Check that a certificate passed, is intact, and describes the current ops."""
    made, (today, _) = certificate.read(file), select(None, specs)
    intact, changed = certificate.is_intact(made), certificate.outdated(made, today)
    covered = {*map(certificate.label, made["ops"])}
    others = [op.label for op in today if op.label not in covered]
    passed = certificate.passed(made)
    if json:
        verdicts = {"passed": passed, "intact": intact, "current": not changed}
        common.print_json(verdicts | {"changed": changed, "not_covered": others})
    else:
        print(certificate.to_text(made) if intact else "", end="")
        print("intact: " + ("yes" if intact else "NO, it differs from its own hash"))
        listed = escaped(", ".join(changed))
        print(
            "current: " + (f"NO, these have changed or are unknown: {listed}" if changed else "yes")
        )
        print(f"It says nothing of {len(others)} of today's ops.\n" * bool(others), end="")
    if changed or not intact:
        fix = "certify the backend again" + ("" if specs else ", or for a pack pass --specs")
        fault = VyreError(f"{file} is not evidence for the current ops", fix)
    elif not passed:
        fault = VyreError(f"{file} records a failure", "fix the backend, and certify it again")
    else:
        return
    print(fault, file=sys.stderr)
    raise typer.Exit(common.FAILED_CHECK)


def matrix(
    files: Annotated[list[Path] | None, typer.Argument(help="Certificates.")] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Fail unless every row has passed.")
    ] = False,
    specs: SpecsOption = None,
    json: common.JsonOption = False,
) -> None:
    """Show which ops, types, domains and backends some certificates cover."""
    evidence = [certificate.read(path) for path in files or ()]
    for path, each in zip(files or (), evidence, strict=True):
        if not certificate.is_intact(each):
            raise VyreError(f"{path} differs from its own hash", "certify the backend again")
    rows = support(catalog_of(specs), Library.beside(specs) if specs else STANDARD, evidence)
    if json:
        common.print_json([*map(asdict, rows)])
    else:
        common.print_table(("op", "type", "backend", "goldens", "evidence"), map(astuple, rows))
    if not evidence:
        print("Pass certificates from `vyre certify -o` to fill this in.", file=sys.stderr)
    if check and (lacking := [row for row in rows if not row.passed]):
        first = lacking[0]
        problem = f"{len(lacking)} rows have not passed, such as {first.op} on {first.type}"
        print(
            f"{problem}: {first.evidence}. Fix: certify them on {first.backend}.", file=sys.stderr
        )
        raise typer.Exit(common.FAILED_CHECK)
