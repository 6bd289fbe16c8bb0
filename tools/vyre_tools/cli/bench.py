"""The bench command."""

import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import partial
from importlib.util import find_spec
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from vyre.backends import selection
from vyre.errors import VyreError, install
from vyre_conform.subject import Subject
from vyre_tools.bench import cpu_rows, packs, rows, runner
from vyre_tools.bench.row import Row
from vyre_tools.cli import sweep as sweeping
from vyre_tools.cli.choosing import SpecsOption
from vyre_tools.cli.common import (
    COULD_NOT_RUN,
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
from vyre_tools.cli.conformance import select


def bench(
    names: Annotated[
        list[str] | None, typer.Argument(help="The rows, or a pack's ops; * matches anything.")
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
    sweep: Annotated[
        bool,
        typer.Option("--sweep", help="Time seeded everyday shapes and whole programs instead."),
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the sweep.")] = 0,
    count: Annotated[int, typer.Option("--rows", min=1, help="The rows of the sweep.")] = 180,
    specs: SpecsOption = None,
    backend: BackendOption = None,
    adapter: AdapterOption = None,
    json: JsonOption = False,
) -> None:
    """Time ops against the installed libraries, or a pack's against their references."""
    if sweep:
        if specs or crossover or chart:
            raise VyreError("--sweep has no --specs, --crossover or --chart", "leave those out")
        destinations(output)
        with using(backend, adapter):
            largest = (mib << 20) // 4 if mib else 10**8
            summary = sweeping.measured(names or (), seed, count, largest, beside or ())
        sweeping.report(summary, output, json=json)
        return
    if specs and crossover:
        problem = "--crossover needs the same work at every size, which a reference cannot do"
        raise VyreError(problem, "leave out --crossover or --specs")
    pack = packs.Pack(_subjects(names, specs)) if specs else None
    known = [] if pack else _known_rows(names or ())
    destinations(output, chart)
    with using(backend, adapter), working("starting") as status:
        features = selection.current().limits.features
        size = mib or (1024 if "gpu" in features else 16)
        run = partial(
            runner.run, nbytes=size << 20, calls=calls, progress=status.update, beside=beside or ()
        )
        if pack:
            heading = f"up to {size} MiB per operand"
            report = run(pack.rows(size << 20), libraries=packs.libraries())
        else:
            chosen, heading = _chosen(known, names or (), mib, size)
            report = run(chosen, crossover=crossover)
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
    for note in (*pack.notes, *pack.errors) if pack else ():
        print(note, file=sys.stderr)
    if wrong := [f"{each.row} by {each.by}" for each in report.timings if each.correct is False]:
        fix = "see `vyre check`" if pack else "report them, with `vyre devices`"
        print(f"Wrong results: {', '.join(wrong)}. Fix: {fix}.", file=sys.stderr)
        raise typer.Exit(FAILED_CHECK)
    if pack and pack.errors:
        raise typer.Exit(COULD_NOT_RUN)


def _subjects(names: list[str] | None, specs: Path) -> list[Subject]:
    """Returns the named ops of a pack, or else its own, or if it has only domains, their forms."""
    ops, library = select(names, specs, as_edited=True)
    own = [] if names else [op for op in ops if not (op.domain or op.replaced_by)]
    return [Subject(op, library) for op in own or ops]


def _known_rows(names: Sequence[str]) -> list[Row]:
    """Returns all the standard rows. Raises VyreError if one of the names matches none."""
    known = rows.all_rows()
    for name in names:
        if not any(fnmatchcase(row.name, name) for row in known):
            choices = ", ".join(row.name for row in known if row.headline)
            raise VyreError(f"no row matches {name!r}", f"use an op's id, or one of {choices}")
    return known


def _chosen(
    known: list[Row], names: Sequence[str], mib: int | None, size: int
) -> tuple[list[Row], str]:
    """Returns the standard rows to run on the current backend, and a heading for their table."""
    heading = f"{size} MiB per operand"
    if names:
        chosen = [row for row in known if any(fnmatchcase(row.name, name) for name in names)]
    elif "cpu" in selection.current().limits.features:
        chosen = cpu_rows.table(known, [mib] if mib else cpu_rows.SIZES)
        heading = "beside libraries on the same cores"
    else:
        chosen = [row for row in known if row.headline]
    return [row for row in chosen if _is_installed(row, required=bool(names))], heading


def _is_installed(row: Row, *, required: bool) -> bool:
    if not row.needs or find_spec(row.needs):
        return True
    if required:
        raise VyreError(f"the row {row.name} needs {row.needs}", install("bench"))
    print(f"The row {row.name} is left out: it needs vyre's extra `bench`.", file=sys.stderr)
    return False
