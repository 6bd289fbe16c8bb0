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
from vyre_tools.bench import rows, runner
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
        int | None, typer.Option(min=1, help="MiB per operand. Default: 1024 on a GPU, else 16.")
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
    chosen = [
        r for r in known if (any(fnmatchcase(r.name, n) for n in names) if names else r.headline)
    ]
    for row in [row for row in chosen if row.needs and not find_spec(row.needs)]:
        if names:
            raise VyreError(f"the row {row.name} needs {row.needs}", install("bench"))
        print(f"The row {row.name} is left out: it needs vyre's extra `bench`.", file=sys.stderr)
        chosen.remove(row)
    destinations(output, chart)
    with using(backend, adapter), working("starting") as status:
        size = mib or (1024 if "gpu" in selection.current().limits.features else 16)
        report = runner.run(
            chosen, size << 20, calls, status.update, crossover=crossover, beside=beside or ()
        )
    save((output, lambda: dumps(report.as_json(), indent=2) + "\n"), (chart, report.chart))
    if json:
        print_json(report.as_json())
    else:
        print(f"{report.backend}, {size} MiB per operand")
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
