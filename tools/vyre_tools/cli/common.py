"""What the commands share: their options, their output and their exit statuses."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

import vyre
from vyre import files
from vyre.backends import selection
from vyre.errors import VyreError

FAILED_CHECK = 1
COULD_NOT_RUN = 2

BackendOption = Annotated[
    str | None,
    typer.Option(
        "--backend", help="cuda, wgpu, cpu, reference, an installed one, or MODULE:FACTORY."
    ),
]
AdapterOption = Annotated[
    str | None, typer.Option("--adapter", help="A number or words from `vyre devices`.")
]
SchedulerOption = Annotated[
    str | None, typer.Option("--scheduler", help="Spread the work over this Dask cluster.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def using(backend: str | None, adapter: str | None) -> AbstractContextManager[object]:
    """Returns a context that selects the backend which the options name, if they name one."""
    if backend is None and adapter is None:
        return nullcontext()
    return vyre.use(backend or selection.for_an_adapter(), adapter)


def destinations(*outputs: Path | None) -> list[Path]:
    """Resolves the output paths that were given. Raises if one is not writable, or is repeated."""
    places = [files.destination(path) for path in outputs if path]
    regular = [place for place in places if place.is_file() or not place.exists()]
    if len({*regular}) < len(regular):
        raise VyreError("two outputs are the same file", "give each its own")
    return places


def save(*outputs: tuple[Path | None, Callable[[], str]]) -> None:
    """Writes the text of each output that was asked for, all of them or none."""
    files.write({files.destination(path): text().encode() for path, text in outputs if path})


def working(message: str) -> AbstractContextManager[Any]:
    """Returns a context that shows a spinner on standard error, if that is a terminal."""
    from rich.console import Console

    return Console(stderr=True).status(message)


def print_json(value: object) -> None:
    """Prints a value as JSON."""
    text = json.dumps(value, indent=2)
    if "NaN" in text or "Infinity" in text:
        # JSON has no such numbers, so they become strings.
        text = json.dumps(json.loads(text, parse_constant=lambda name: str(float(name))), indent=2)
    print(text)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a table. When the output is not a terminal, each row stays on one line."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    console = Console()
    if console.is_terminal:
        console.print(table)
        return
    console.width = 1000
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def file_error(error: OSError) -> VyreError:
    """Returns the error for a file that cannot be read or written."""
    problem = f"{error.filename or 'a file'}: {error.strerror or error}"
    return VyreError(problem, "check the path, its permissions and the free space")
