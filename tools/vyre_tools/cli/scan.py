"""The scan command."""

import codecs
import os
import re
import stat
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vyre.documents.text import decode_text
from vyre.errors import VyreError
from vyre_tools.cli import common

if TYPE_CHECKING:
    from vyre.engines._rule_files import Rule


class Format(StrEnum):
    """How findings are printed."""

    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"


def scan(
    paths: Annotated[
        list[str] | None, typer.Argument(help="Files and folders; - is standard input.")
    ] = None,
    regexps: Annotated[list[str] | None, typer.Option("-e", "--regexp", help="A pattern.")] = None,
    files: Annotated[
        list[Path] | None, typer.Option("-f", "--file", help="A pattern a line.")
    ] = None,
    fixed: Annotated[
        bool, typer.Option("-F", "--fixed-strings", help="Those are literals.")
    ] = False,
    ignore_case: Annotated[
        bool, typer.Option("-i", "--ignore-case", help="Fold their ASCII letters.")
    ] = False,
    rule_files: Annotated[
        list[Path] | None, typer.Option("--rules", help="A TOML file of rules.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(help="Leave out paths, as a .gitignore line does.")
    ] = None,
    follow: Annotated[bool, typer.Option("-L", "--follow", help="Follow symbolic links.")] = False,
    listing: Annotated[
        bool, typer.Option("-l", "--files-with-matches", help="Print only paths.")
    ] = False,
    count: Annotated[bool, typer.Option("-c", "--count", help="Print paths and counts.")] = False,
    redact: Annotated[
        bool, typer.Option("--redact", help="Print no match, and no pattern.")
    ] = False,
    baseline: Annotated[
        Path | None, typer.Option(help="Known findings, as --json printed them.")
    ] = None,
    format: Annotated[Format, typer.Option()] = Format.TEXT,
    json: Annotated[bool, typer.Option("--json", help="Short for --format json.")] = False,
    backend: common.BackendOption = None,
    adapter: common.AdapterOption = None,
    scheduler: common.SchedulerOption = None,
) -> None:
    """Search files for many patterns. Exits 0 if clean, 1 with findings, 2 if incomplete."""
    from vyre.engines import RuleSet
    from vyre.engines._files import findings, walk
    from vyre.engines._files.scanning import Scanner
    from vyre.engines._rule_files import read_rules
    from vyre_tools import scan_reports

    if (
        listing
        + count
        + json
        + (format is not Format.TEXT and not (json and format is Format.JSON))
        > 1
    ):
        raise VyreError("-l, -c, --json and --format are different outputs", "choose one")
    if (fixed or ignore_case) and not (regexps or files):
        raise VyreError("-F and -i apply to -e and -f", "use `text` and `nocase` in the rules")
    bare = _pattern_rules(regexps or (), files or (), not fixed, ignore_case, redact)
    rules = [*(rule for path in rule_files or () for rule in read_rules(path)), *bare]
    names = {rule.id: findings.escaped(rule.id) for rule in rules}
    names |= {rule.id: f"pattern-{k}" for k, rule in enumerate(bare, 1) if redact}
    if not rules or len(names) < len(rules):
        problem = "two rules have one id" if rules else "there is nothing to search for"
        raise VyreError(
            problem, "pass patterns with -e or -f, or rules of different ids with --rules"
        )
    known = scan_reports.read_baseline(baseline) if baseline else Counter[str]()
    account = walk.Account(lambda line: print(findings.escaped(line), file=sys.stderr))
    found = walk.walk(paths or [walk.STDIN if _is_piped() else "."], exclude or (), follow, account)
    compiled, reports = RuleSet(rules, cached=True), [baseline.stat()] if baseline else []
    with suppress(OSError):
        reports.append(os.fstat(sys.stdout.fileno()))

    scanner = Scanner(compiled, backend, adapter, reports)

    def fresh() -> Iterator[findings.Finding]:
        for each in scanner.scan(found, account, scheduler):
            if known[each.fingerprint]:
                known[each.fingerprint] -= 1
                account.known += 1
            else:
                account.findings += 1
                yield each

    report = scan_reports.Report(fresh(), names, redact=redact)
    if listing or count:
        text = report.files(counted=count)
    elif format is Format.SARIF:
        text = report.sarif(account)
    else:
        text = report.json_lines() if json or format is Format.JSON else report.lines()
    with scanner.using() if scheduler is None else nullcontext():
        for piece in text:
            sys.stdout.buffer.write(piece.encode())
    sys.stdout.flush()
    print(account.summary(), file=sys.stderr)
    raise typer.Exit(
        common.COULD_NOT_RUN if account.failures else common.FAILED_CHECK * bool(account.findings)
    )


def _is_piped() -> bool:
    with suppress(OSError, ValueError, AttributeError):
        return not stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)
    return False


def _pattern_rules(
    given: Sequence[str], files: Sequence[Path], regex: bool, ignore_case: bool, redact: bool
) -> list["Rule"]:
    """A rule for each different pattern, which is also its id."""
    from vyre.engines._banks import Pattern
    from vyre.engines._rule_files import Rule

    named = {
        line: "a pattern of -e"
        for text in given
        for line in os.fsencode(text).splitlines() or [b""]
    }
    for path in files:
        data = path.read_bytes()
        if _UTF_16_OR_32.match(data):
            data = decode_text(data, path).encode()
        # Lists that were joined have a BOM each.
        lines = enumerate((line.removeprefix(codecs.BOM_UTF8) for line in data.splitlines()), 1)
        named |= {line: f"{path}:{number}: the pattern" for number, line in lines if line.strip()}
    patterns = (
        Pattern(text, regex and bool(_SPECIAL.intersection(text)), ignore_case, name, redact)
        for text, name in named.items()
    )
    return [Rule(os.fsdecode(each.text), {"pattern": [each]}) for each in patterns]


_UTF_16_OR_32 = re.compile(rb"\xff\xfe|(\0\0)?\xfe\xff|([^\0]\0)++\Z|(\0[^\0])++\Z")
"""With a BOM, or else with every other byte zero. A list of binary signatures is neither."""
_SPECIAL = frozenset(b".^$*+?{}[]\\|()")
"""A regex without these is a literal, and those compile far faster."""
