"""The sweep of the bench command."""

import sys
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from json import dumps
from pathlib import Path

import typer

from vyre.backends import selection
from vyre.errors import VyreError
from vyre_tools.bench.sweep import kinds, programs, running
from vyre_tools.bench.sweep.summary import Outcome, Summary
from vyre_tools.bench.sweep.tasks import Task
from vyre_tools.cli.common import FAILED_CHECK, print_json, print_table, save, working

_FIRST_CALLS = "first call"


def measured(
    names: Sequence[str], seed: int, rows: int, largest: int, beside: Sequence[str]
) -> Summary:
    """Runs the kinds of task that the names match, or all, on this backend and those beside."""
    groups = [[*kinds.sweep(seed, rows, largest, apart=apart)] for apart in (False, True)]
    groups += [*programs.tasks(largest)], [*kinds.pairs(seed, largest)]
    known = [*dict.fromkeys(task.kind for group in groups for task in group), _FIRST_CALLS]
    for name in names:
        if not any(fnmatchcase(kind, name) for kind in known):
            raise VyreError(f"no kind of work matches {name!r}", "use one of " + ", ".join(known))
    wanted = {kind for kind in known if any(fnmatchcase(kind, name) for name in names or "*")}
    backends, rivals = running.libraries(beside)
    with working("starting") as status:

        def run(tasks: Iterable[Task]) -> list[Outcome]:
            return running.run(
                (x for x in tasks if x.kind in wanted), backends, rivals, status.update
            )

        rows_run, apart, whole, pairs = map(run, groups)
        status.update(_FIRST_CALLS)
        opened = [str(each.backend) for each in backends if _FIRST_CALLS in wanted]
        first_calls = {name: running.first_calls(name) for name in opened}
    versions = {each.name: each.version for each in (*backends, *rivals)}
    device = str(selection.current())
    return Summary(device, seed, versions, rows_run, apart, whole, pairs, first_calls)


def report(summary: Summary, output: Path | None, *, json: bool) -> None:
    """Prints and saves a run. Exits with a failure if a result was wrong."""
    save((output, lambda: dumps(summary.as_json(), indent=2) + "\n"))
    if json:
        print_json(summary.as_json())
    else:
        print(f"{summary.device}, seed {summary.seed}; speeds are against the fastest rival")
        print_table(("work", "rival", "its ms", *summary.backends), summary.of_each_task())
        print()
        print_table(("geometric mean of", "rows", *summary.backends), summary.in_all())
    if wrong := [str(each) for each in summary.outcomes if not each.is_right]:
        fix = "report them, with `vyre devices`"
        print(f"Wrong results: {'; '.join(wrong)}. Fix: {fix}.", file=sys.stderr)
        raise typer.Exit(FAILED_CHECK)
