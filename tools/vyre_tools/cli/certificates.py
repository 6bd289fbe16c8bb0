"""The commands that make and read certificates: certify, sign-cert, verify-cert and matrix."""

import sys
from dataclasses import asdict, astuple
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from vyre.backends import selection
from vyre.errors import VyreError
from vyre.files import is_stream
from vyre.spec.documents.text import escaped
from vyre_conform.certification import certificate, signatures
from vyre_conform.certification.matrix import support
from vyre_conform.library import STANDARD, Library
from vyre_tools.cli import common
from vyre_tools.cli.choosing import SpecsOption, catalog_of
from vyre_tools.cli.conformance import select

_KEY = "a private SSH key, or the .pub file of one that ssh-agent holds"
SignersOption = Annotated[
    Path | None,
    typer.Option("--signers", help="Require a signature by a key in this file of allowed signers."),
]


def certify(
    strength: Annotated[str, typer.Option(help="fast, standard or legendary.")] = "standard",
    ops: Annotated[
        list[str] | None, typer.Option("--ops", help="Only these ops; * matches anything.")
    ] = None,
    output: Annotated[Path | None, typer.Option("-o", "--output", help="Write JSON here.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write an HTML report here.")] = None,
    sign: Annotated[Path | None, typer.Option(metavar="KEY", help=f"Sign with {_KEY}.")] = None,
    deadline: Annotated[float, typer.Option(min=1, help="Seconds for each dispatch.")] = 60,
    resume: Annotated[
        bool, typer.Option("--resume", help="Keep what an earlier run of this backend passed.")
    ] = False,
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
    if sign:
        if not (output or json):
            raise VyreError("a signature is part of the JSON", "pass -o FILE or --json too")
        signatures.try_key(sign)
    name = backend or (selection.for_an_adapter() if adapter else None)
    with common.working("starting") as status:
        made = certify(
            name,
            chosen,
            strength,
            adapter=adapter,
            library=library,
            deadline=deadline,
            resume=resume,
            scheduler=scheduler,
            progress=status.update,
        )
    try:
        if sign:
            # Signing may wait for a passphrase until the terminal is closed.
            common.save((None if output and is_stream(output) else output, lambda: _json(made)))
            made = signatures.signed(made, sign)
    except VyreError as error:
        problem = f"the certificate is finished, but unsigned, because {error.problem}"
        raise VyreError(problem, "sign its file with `vyre sign-cert FILE KEY`") from None
    finally:
        common.save((output, lambda: _json(made)), (html, lambda: certificate.to_html(made)))
        print(_json(made) if json else certificate.to_text(made), end="")
    if not certificate.passed(made):
        raise typer.Exit(common.FAILED_CHECK)


def _json(made: certificate.Certificate) -> str:
    return dumps(made, indent=1) + "\n"


def _read_intact(path: Path) -> certificate.Certificate:
    if not certificate.is_intact(made := certificate.read(path)):
        raise VyreError(f"{path} differs from its own hash", "certify the backend again")
    return made


def sign_cert(file: Path, key: Annotated[Path, typer.Argument(help=f"It is {_KEY}.")]) -> None:
    """Sign a certificate that was made earlier, or on another machine."""
    made = _read_intact(file)
    common.save((file, lambda: _json(signatures.signed(made, key))))
    print(f"{file} is signed with {key}")


def verify_cert(
    file: Path,
    signers: SignersOption = None,
    specs: SpecsOption = None,
    json: common.JsonOption = False,
) -> None:
    """Check that a certificate passed, is intact, and describes the current ops."""
    made, (today, _) = certificate.read(file), select(None, specs)
    signer, untrusted = None, None
    try:
        signer = signatures.verify(made, signatures.read_signers(signers)) if signers else None
    except signatures.BadSignature as error:
        untrusted = error
    intact, changed = certificate.is_intact(made), certificate.outdated(made, today)
    covered = {*map(certificate.label, made["ops"])}
    others = [op.label for op in today if op.label not in covered]
    passed = certificate.passed(made)
    if json:
        signature = "good" if signer else "bad" if untrusted else "not checked"
        common.print_json(
            {"passed": passed, "intact": intact, "current": not changed}
            | {"signature": signature, "signer": asdict(signer) if signer else None}
            | {"changed": changed, "not_covered": others}
        )
    else:
        print(certificate.to_text(made) if intact and not untrusted else "", end="")
        print("intact: " + ("yes" if intact else "NO, it differs from its own hash"))
        print("signature: " + _describe_signature(made, signer, untrusted))
        listed = escaped(", ".join(changed))
        print(
            "current: " + (f"NO, these have changed or are unknown: {listed}" if changed else "yes")
        )
        print(f"It says nothing of {len(others)} of today's ops.\n" * bool(others), end="")
    if untrusted:
        fault = _not_trusted(file, untrusted)
    elif changed or not intact:
        fix = "certify the backend again" + ("" if specs else ", or for a pack pass --specs")
        fault = VyreError(f"{file} is not evidence for the current ops", fix)
    elif not passed:
        fault = VyreError(f"{file} records a failure", "correct what failed, and certify again")
    else:
        return
    print(fault, file=sys.stderr)
    raise typer.Exit(common.FAILED_CHECK)


def _describe_signature(
    made: certificate.Certificate, signer: signatures.Signer | None, untrusted: VyreError | None
) -> str:
    if signer:
        return f"good, by {escaped(signer.principal)} with {signer.key}"
    if untrusted:
        return f"BAD, {untrusted.problem}"
    return "not checked; " + ("pass --signers FILE" if "signature" in made else "it has none")


def _not_trusted(path: Path, error: VyreError) -> VyreError:
    return VyreError(f"{path} is not trusted: {error.problem}", error.fix)


def matrix(
    files: Annotated[list[Path] | None, typer.Argument(help="Certificates.")] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Fail unless every row has passed.")
    ] = False,
    signers: SignersOption = None,
    specs: SpecsOption = None,
    json: common.JsonOption = False,
) -> None:
    """Show which ops, types, domains and backends some certificates cover."""
    evidence = [_read_intact(path) for path in files or ()]
    if signers:
        allowed = signatures.read_signers(signers)
        for path, each in zip(files or (), evidence, strict=True):
            try:
                signatures.verify(each, allowed)
            except signatures.BadSignature as error:
                print(_not_trusted(path, error), file=sys.stderr)
                raise typer.Exit(common.FAILED_CHECK) from None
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
