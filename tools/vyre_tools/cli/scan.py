"""The scan command."""

import os
import stat
import sys
from collections.abc import Generator
from contextlib import closing, nullcontext, suppress
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from vyre.errors import VyreError
from vyre.spec.documents.text import escaped
from vyre_tools.cli import common


class Format(StrEnum):
    """How findings are printed."""

    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"


def scan(
    paths: Annotated[
        list[str] | None, typer.Argument(help="Files, archives and folders; - is standard input.")
    ] = None,
    regexps: Annotated[list[str] | None, typer.Option("-e", "--regexp", help="A pattern.")] = None,
    files: Annotated[
        list[Path] | None, typer.Option("-f", "--file", help="A file with a pattern on each line.")
    ] = None,
    fixed: Annotated[
        bool, typer.Option("-F", "--fixed-strings", help="Treat the patterns as literals.")
    ] = False,
    ignore_case: Annotated[
        bool, typer.Option("-i", "--ignore-case", help="Ignore case, also beyond ASCII.")
    ] = False,
    words: Annotated[
        bool, typer.Option("-w", "--word-regexp", help="Match the patterns only as whole words.")
    ] = False,
    rule_files: Annotated[
        list[Path] | None, typer.Option("--rules", help="A TOML file of rules, or of gitleaks.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(help="Leave out paths, as a .gitignore line does.")
    ] = None,
    staged: Annotated[
        bool, typer.Option("--staged", help="Scan the next commit's files, as git has them.")
    ] = False,
    commits: Annotated[
        str | None, typer.Option(help="Scan what these commits add or change, as in main..HEAD.")
    ] = None,
    follow: Annotated[bool, typer.Option("-L", "--follow", help="Follow symbolic links.")] = False,
    listing: Annotated[
        bool, typer.Option("-l", "--files-with-matches", help="Print only paths.")
    ] = False,
    count: Annotated[bool, typer.Option("-c", "--count", help="Print paths and counts.")] = False,
    only: Annotated[
        bool, typer.Option("-o", "--only-matching", help="Print only the matches, as grep does.")
    ] = False,
    numbered: Annotated[
        bool, typer.Option("-n", "--line-number", help="Print numbered lines, as grep does.")
    ] = False,
    quiet: Annotated[
        bool, typer.Option("-q", "--quiet", help="Print nothing, and exit 1 at the first finding.")
    ] = False,
    redact: Annotated[
        bool, typer.Option("--redact", help="Hide the matches and the patterns.")
    ] = False,
    cache_rules: Annotated[
        bool, typer.Option("--cache-rules", help="Cache the files of --rules under --redact too.")
    ] = False,
    baseline: Annotated[
        Path | None, typer.Option(help="Hide these findings, which --json printed.")
    ] = None,
    format: Annotated[Format, typer.Option()] = Format.TEXT,
    json: Annotated[bool, typer.Option("--json", help="Short for --format json.")] = False,
    backend: common.BackendOption = None,
    adapter: common.AdapterOption = None,
    scheduler: common.SchedulerOption = None,
) -> None:
    """Search files for many patterns. Exits 0 if clean, 1 with findings, 2 if incomplete."""
    from vyre import cache
    from vyre.engines import Finding, RuleSet
    from vyre.engines.rules.reading import read_rules
    from vyre.engines.scan.exclusions import Exclusions
    from vyre.engines.scan.scanning import Scanner
    from vyre.engines.scan.statistics import Statistics
    from vyre.engines.scan.walk import STDIN, walk
    from vyre_tools import git_files, scan_reports
    from vyre_tools.baselines import Baseline, read_baseline
    from vyre_tools.fingerprint_keys import own_key
    from vyre_tools.pattern_lists import pattern_rules

    formats = {format, Format.JSON if json else format} - {Format.TEXT}
    if listing + count + len(formats) > 1:
        raise VyreError("-l, -c, --json and --format are different outputs", "choose one")
    if formats and (only or numbered):
        raise VyreError("-o and -n apply to the output as text", "remove them, or the format")
    if (fixed or ignore_case or words) and not (regexps or files):
        fix = "use `text`, `nocase` and `fullword` in the rules"
        raise VyreError("-F, -i and -w apply to -e and -f", fix)
    of_history = commits is not None
    if of_history and (staged or paths):
        raise VyreError("--commits chooses the files to scan", "remove --staged and the paths")
    if (staged or of_history) and (follow or scheduler):
        raise VyreError("--staged and --commits read from git", "remove -L and --scheduler")
    like_grep = (only or numbered) and not (listing or count)
    bare = pattern_rules(
        regexps or (),
        files or (),
        not fixed,
        ignore_case,
        redact,
        words=words,
        by_line=like_grep,
        longest=like_grep and only,
    )
    # Compiled patterns spell out the patterns, and an earlier version left them readable.
    cache.make_private()
    cached = not redact or (cache_rules and not bare)
    read = (read_rules(path, redact, cached=cached) for path in rule_files or ())
    rules = [*chain.from_iterable(read), *bare]
    names = {rule.id: rule.id for rule in rules}
    names |= {rule.id: f"pattern-{k}" for k, rule in enumerate(bare, 1) if redact}
    if not rules or len(names) < len(rules):
        problem = "two rules have one id" if rules else "there is nothing to search for"
        raise VyreError(
            problem, "pass patterns with -e or -f, or rules of different ids with --rules"
        )
    known = read_baseline(baseline) if baseline else Baseline()
    if known.old:
        note = "its fingerprints are from vyre 0.1.0 and cover only the matches; make it again"
        print(f"{baseline}: note: {note}", file=sys.stderr)
    key = own_key() if redact and formats else None
    stats = Statistics(lambda line: print(escaped(line), file=sys.stderr))
    reports = [baseline.stat()] if baseline else []
    with suppress(OSError):
        reports.append(os.fstat(sys.stdout.fileno()))
    compiled = RuleSet(rules, cached=cached, disjoint=like_grep and only and not rule_files)
    fingerprinted, with_lines = bool(formats or baseline or of_history), like_grep and not only
    scanner = Scanner(
        compiled, backend, adapter, reports, exclude or (), redact, fingerprinted, with_lines
    )
    piped, ignored = not (paths or staged or of_history) and _is_piped(), Exclusions(exclude or ())
    if commits is not None:
        sources = git_files.committed(commits, ignored, stats)
    elif staged:
        sources = git_files.staged(paths or (), ignored, stats)
    else:
        sources = walk(paths or [STDIN if piped else "."], ignored, follow, stats)

    def fresh() -> Generator[Finding, None, None]:
        found = scanner.scan(sources, stats, scheduler)
        for each in git_files.first_appearances(found) if of_history else found:
            if known.hides(each):
                stats.known += 1
            else:
                stats.findings += 1
                yield each
        if piped and not (stats.nbytes or stats.failures):
            problem = "nothing was scanned, because no path is given and standard input is empty"
            stats.fail(STDIN, VyreError(problem, "name a path such as `.`, or `-` to allow this"))

    if quiet:
        with scanner.using() if scheduler is None else nullcontext(), closing(fresh()) as findings:
            found = next(findings, None)
        raise typer.Exit(
            common.FAILED_CHECK if found else common.COULD_NOT_RUN * bool(stats.failures)
        )
    report = scan_reports.Report(fresh(), names, redact=redact, key=key)
    if listing or count:
        text = report.files(counted=count)
    elif like_grep:
        alone = paths[0] if paths and len(paths) == 1 else STDIN if piped else None
        text = report.like_grep(whole_lines=not only, numbered=numbered, alone=alone)
    elif Format.SARIF in formats:
        text = report.sarif(stats)
    else:
        text = report.json_lines() if formats else report.lines()
    with scanner.using() if scheduler is None else nullcontext():
        for piece in text:
            sys.stdout.buffer.write(piece.encode())
    sys.stdout.flush()
    print(stats.summary(), file=sys.stderr)
    raise typer.Exit(
        common.COULD_NOT_RUN if stats.failures else common.FAILED_CHECK * bool(stats.findings)
    )


def _is_piped() -> bool:
    with suppress(OSError, ValueError, AttributeError):
        return not stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)
    return False
