"""The commands that make and read certificates: certify, verify-cert and matrix."""

import sys
from json import dumps
from pathlib import Path
from typing import Annotated, Any

import typer

from vyre.backends import selection
from vyre.errors import VyreError
from vyre_conform import certificate
from vyre_conform.cases import specialisations, types_name
from vyre_tools.cli import common
from vyre_tools.cli.authoring import SpecsOption
from vyre_tools.cli.conformance import select


def certify(
    strength: Annotated[str, typer.Option(help="fast, standard or legendary.")] = "standard",
    ops: Annotated[
        list[str] | None, typer.Option("--ops", help="Only these; * matches anything.")
    ] = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", help="Write JSON here.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write a page here.")] = None,
    specs: SpecsOption = None,
    backend: common.BackendOption = None,
    adapter: common.AdapterOption = None,
    json: common.JsonOption = False,
) -> None:
    """Certify a backend."""
    from vyre_conform import certify

    chosen, library = select(ops, specs)
    for path in filter(None, (output, html)):
        if path.is_dir() or not path.resolve().parent.is_dir():
            raise VyreError(f"{path} cannot be written", "name a file in a folder that exists")
    name = backend or ("wgpu" if adapter else selection.current().id)
    with common.working("starting") as status:
        made = certify(
            name, chosen, strength, adapter=adapter, library=library, progress=status.update
        )
    if output:
        output.write_text(dumps(made, indent=1) + "\n", encoding="utf-8")
    if html:
        html.write_text(certificate.to_html(made), encoding="utf-8")
    print(dumps(made, indent=1) if json else certificate.to_text(made).rstrip())
    if not certificate.passed(made):
        raise typer.Exit(common.FAILED_CHECK)


def verify_cert(file: Path, specs: SpecsOption = None, json: common.JsonOption = False) -> None:
    """Say whether a certificate is intact, and whether its ops are still today's."""
    made, (today, _) = certificate.read(file), select(None, specs)
    intact, changed = certificate.is_intact(made), certificate.outdated(made, today)
    covered = {f"{each['id']}@{each['version']}" for each in made["ops"]}
    others = [op.key for op in today if op.key not in covered]
    if json:
        common.print_json(
            {"intact": intact, "current": not changed, "changed": changed, "not_covered": others}
        )
    else:
        print(certificate.to_text(made) if intact else "", end="")
        print("intact: " + ("yes" if intact else "NO, it differs from its own hash"))
        print("current: " + (f"NO, these have changed: {', '.join(changed)}" if changed else "yes"))
        print(f"It says nothing of {len(others)} of today's ops.\n" * bool(others), end="")
    if changed or not intact:
        raise typer.Exit(common.FAILED_CHECK)


def matrix(
    files: Annotated[list[Path] | None, typer.Argument(help="Certificates.")] = None,
    specs: SpecsOption = None,
    json: common.JsonOption = False,
) -> None:
    """Show, for each op, type and backend, what certificates give evidence of."""
    ops, _ = select(None, specs)
    evidence = [certificate.read(path) for path in files or ()]
    for path, each in zip(files or (), evidence, strict=True):
        if not certificate.is_intact(each):
            raise VyreError(f"{path} differs from its own hash", "certify the backend again")
    rows = []
    for op in ops:
        today = certificate.op_hash(op) if evidence else ""
        everywhere = specialisations(op, exhaustive=True)
        for types in dict.fromkeys(types_name(op, each) for each in everywhere):
            cells = [
                (
                    " ".join(filter(None, (c["backend"]["id"], c["backend"]["adapter"]))),
                    _cell(c, op.key, today, types),
                )
                for c in evidence
            ]
            for name, cell in cells or [("any", "no evidence")]:
                rows.append(
                    {
                        "op": op.key,
                        "type": types or op.inputs[0].type,
                        "backend": name,
                        "evidence": cell,
                    }
                )
    if json:
        common.print_json(rows)
    else:
        common.print_table(("op", "type", "backend", "evidence"), ([*row.values()] for row in rows))
    if not evidence:
        print("Pass certificates from `vyre certify -o` to fill this in.", file=sys.stderr)


def _cell(made: certificate.Certificate, key: str, today: str, types: str) -> str:
    records = (r for r in made["ops"] if f"{r['id']}@{r['version']}" == key and types in r["types"])
    return (
        ", ".join(dict.fromkeys(_evidence(made, each, today) for each in records)) or "no evidence"
    )


def _evidence(made: certificate.Certificate, record: Any, today: str) -> str:
    if record["hash"] != today:
        return "outdated"
    if record["unsupported"] or record["failures"]:
        return "unsupported" if record["unsupported"] else "failed"
    return str(made["tracks"][record["track"]]["level"] or "no level claimed")
