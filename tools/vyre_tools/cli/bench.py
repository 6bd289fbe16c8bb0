"""The bench command."""

import sys
from fnmatch import fnmatchcase
from importlib.util import find_spec
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from vyre.backends import selection
from vyre.errors import VyreError, install
from vyre_tools.bench import cpu_rows, rows, runner
from vyre_tools.bench.row import Row
from vyre_tools.cli.common import (
    FAILED_CHECK,
    AdapterOption,
    BackendOption,
    JsonOption,
    destinations,
    print_json,
    print_table,
    save,
    using,
    working,
)


def bench(
    names: Annotated[
        list[str] | None, typer.Argument(help="The rows to run; * matches anything.")
    ] = None,
    mib: Annotated[
        int | None,
        typer.Option(min=1, help="MiB per operand. Default: 1024 on a GPU, and on cpu 16 and 256."),
    ] = None,
    calls: Annotated[int, typer.Option(min=1, help="Calls before each wait.")] = 20,
    output: Annotated[Path | None, typer.Option("-o", "--output", help="Write JSON here.")] = None,
    chart: Annotated[Path | None, typer.Option(help="Write a chart here, as SVG.")] = None,
    crossover: Annotated[
        bool, typer.Option("--crossover", help="Find the size at which the CPU is overtaken.")
    ] = False,
    beside: Annotated[
        list[str] | None, typer.Option(help="Also time vyre on this backend, as a peer.")
    ] = None,
    backend: BackendOption = None,
    adapter: AdapterOption = None,
    json: JsonOption = False,
) -> None:
    """Time ops against the other libraries that are installed, and check every result."""
    known = rows.all_rows()
    for name in names or ():
        if not any(fnmatchcase(row.name, name) for row in known):
            choices = ", ".join(row.name for row in known if row.headline)
            raise VyreError(f"no row matches {name!r}", f"use an op's id, or one of {choices}")
    destinations(output, chart)
    with using(backend, adapter), working("starting") as status:
        features = selection.current().limits.features
        size = mib or (1024 if "gpu" in features else 16)
        heading = f"{size} MiB per operand"
        if names:
            chosen = [row for row in known if any(fnmatchcase(row.name, name) for name in names)]
        elif "cpu" in features:
            chosen = cpu_rows.table(known, [mib] if mib else cpu_rows.SIZES)
            heading = "beside libraries on the same cores"
        else:
            chosen = [row for row in known if row.headline]
        chosen = [row for row in chosen if _is_installed(row, required=bool(names))]
        report = runner.run(
            chosen, size << 20, calls, status.update, crossover=crossover, beside=beside or ()
        )
    save((output, lambda: dumps(report.as_json(), indent=2) + "\n"), (chart, report.chart))
    if json:
        print_json(report.as_json())
    else:
        print(f"{report.backend}, {heading}")
        headings = ("work", "data", "by", "ms", "GB/s", "of copy", "vyre's lead")
        print_table(headings, report.lines())
        for name, least in report.crossovers.items():
            where = f"from {least / 1024:,.0f} KiB" if least else "at no size that was tried"
            print(f"{name} is ahead of the CPU {where}")
    if wrong := [f"{each.row} by {each.by}" for each in report.timings if not each.correct]:
        print(
            f"Wrong results: {', '.join(wrong)}. Fix: report them, with `vyre devices`.",
            file=sys.stderr,
        )
        raise typer.Exit(FAILED_CHECK)


def _is_installed(row: Row, *, required: bool) -> bool:
    if not row.needs or find_spec(row.needs):
        return True
    if required:
        raise VyreError(f"the row {row.name} needs {row.needs}", install("bench"))
    print(f"The row {row.name} is left out: it needs vyre's extra `bench`.", file=sys.stderr)
    return False
