"""The `vyre` command. Its status is 0 if all is well, 1 if a check failed, 2 if it cannot run."""

import sys
from typing import Annotated

import typer

import vyre
from vyre_tools.cli import authoring, bench, certificates, conformance, reports, run, scan
from vyre_tools.cli.common import COULD_NOT_RUN, file_error

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

for _command in (
    authoring.generate,
    authoring.new,
    conformance.check,
    conformance.infer,
    conformance.freeze,
    conformance.prove,
    conformance.append_only,
    certificates.certify,
    certificates.verify_cert,
    certificates.matrix,
    reports.ops,
    reports.show,
    run.run,
    scan.scan,
    reports.devices,
    bench.bench,
):
    app.command()(_command)


def _print_version(asked: bool) -> None:
    if asked:
        print(vyre.__version__)
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print it.")
    ] = False,
) -> None:
    """GPU operations that give the same bytes on every GPU."""


def main() -> None:
    """Runs the command line. A user's mistake ends in a message, not a traceback."""
    try:
        app(prog_name="vyre")
    except (vyre.VyreError, OSError, MemoryError) as error:
        if isinstance(error, MemoryError):
            error = vyre.VyreError("the host is out of memory", "pass less data at a time")
        print(file_error(error) if isinstance(error, OSError) else error, file=sys.stderr)
        sys.exit(COULD_NOT_RUN)
