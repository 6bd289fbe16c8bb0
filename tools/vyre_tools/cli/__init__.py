"""The `vyre` command. Its status is 0 if all is well, 1 if a check failed, 2 if it cannot run."""

import atexit
import gc
import sys
import traceback
from importlib import import_module
from typing import Annotated, Any

import typer

_MODULES = {
    **dict.fromkeys(("generate", "new"), "authoring"),
    **dict.fromkeys(("check", "infer", "freeze", "append-only"), "conformance"),
    "changes": "changes",
    **dict.fromkeys(("certify", "sign-cert", "verify-cert", "matrix"), "certificates"),
    **dict.fromkeys(("ops", "show", "devices", "manual"), "reports"),
    **{name: name for name in ("prove", "run", "scan", "bench")},
}
"""The module that defines each command."""
_OBJECTS_A_COLLECTION = 100_000
_UsageError: Any = typer.BadParameter.__base__
"""Its module is click in some releases of typer, and a private one in others."""


def _print_version(asked: bool) -> None:
    if asked:
        from vyre import __version__

        print(__version__)
        raise typer.Exit


def _options(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Array operations that give the same bytes on every GPU and CPU."""


def _app(arguments: list[str]) -> typer.Typer:
    """Builds the application with only the named command, since importing all takes half a
    second.
    """
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_options)
    for name in _MODULES.keys() & arguments[:1] or _MODULES:
        module = import_module(f"{__name__}.{_MODULES[name]}")
        app.command()(getattr(module, name.replace("-", "_")))
    return app


def _status(arguments: list[str]) -> int:
    from vyre.errors import VyreError

    try:
        # With no arguments, typer prints the help and exits.
        return _app(arguments)(prog_name="vyre", standalone_mode=not arguments) or 0
    except _UsageError as error:
        problem, _, meant = error.format_message().rstrip(".?").partition(". Did you mean ")
        command = " ".join(["vyre", *_MODULES.keys() & arguments[:1]])
        fix = "write " + meant.replace(", ", " or ") if meant else f"see `{command} --help`"
        raise VyreError(problem, fix) from None


def main() -> None:
    """Runs the command line. A user's mistake ends in a message, not a traceback."""
    # Imports leave no garbage, and collecting as often as usual takes a quarter of a short run.
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    atexit.register(gc.freeze)
    from vyre.errors import VyreError
    from vyre_tools.cli.common import COULD_NOT_RUN, file_error

    try:
        sys.exit(_status(sys.argv[1:]))
    except (VyreError, OSError, MemoryError) as error:
        if isinstance(error, MemoryError):
            error = VyreError("the host is out of memory", "pass less data at a time")
        print(file_error(error) if isinstance(error, OSError) else error, file=sys.stderr)
        sys.exit(COULD_NOT_RUN)
    except Exception:
        # Python would exit with 1, which here means a failed check or a finding.
        traceback.print_exc()
        sys.exit(COULD_NOT_RUN)
