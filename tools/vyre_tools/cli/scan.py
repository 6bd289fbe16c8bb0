"""The scan command."""

import codecs
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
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
) -> None:
    """Search files for many patterns. Exits 0 if clean, 1 with findings, 2 if incomplete."""
    from vyre.engines import RuleSet
    from vyre.engines._rule_files import read_rules
    from vyre_tools.scan import findings, output, reading, walk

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
    bare = _pattern_rules(regexps or (), files or (), not fixed, ignore_case)
    rules = [*(rule for path in rule_files or () for rule in read_rules(path)), *bare]
    names = {rule.id: findings.escaped(rule.id) for rule in rules}
    names |= {rule.id: f"pattern-{k}" for k, rule in enumerate(bare, 1) if redact}
    if not rules or len(names) < len(rules):
        problem = "two rules have one id" if rules else "there is nothing to search for"
        raise VyreError(
            problem, "pass patterns with -e or -f, or rules of different ids with --rules"
        )
    known = findings.read_baseline(baseline) if baseline else set()
    account = walk.Account(lambda line: print(findings.escaped(line), file=sys.stderr))
    found = walk.walk(paths or [walk.STDIN if _is_piped() else "."], exclude or (), follow, account)
    compiled = RuleSet(rules, cached=True)

    def fresh() -> Iterator[findings.Finding]:
        for batch in reading.batches(found, compiled._files_at_once, account):
            try:
                for each in findings.findings(compiled, batch):
                    account.known += each.fingerprint in known
                    if each.fingerprint not in known:
                        account.findings += 1
                        yield each
            except OSError as error:
                account.fail(batch.paths[0], error.strerror or str(error))
                continue
            account.files, account.nbytes = (
                account.files + len(batch.paths),
                account.nbytes + len(batch.data),
            )

    report = output.Report(fresh(), names, redact=redact)
    if listing or count:
        text = report.files(counted=count)
    elif format is Format.SARIF:
        text = report.sarif(account)
    else:
        text = report.json_lines() if json or format is Format.JSON else report.lines()
    with common.using(backend, adapter):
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
    given: Sequence[str], files: Sequence[Path], regex: bool, ignore_case: bool
) -> list["Rule"]:
    """A rule for each different pattern, which is also its id."""
    from vyre.engines._banks import Pattern
    from vyre.engines._rule_files import Rule

    named = {os.fsencode(text): "a pattern of -e" for text in given}
    for path in files:
        data = path.read_bytes()
        if (
            data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
            or 0 in data[:2]
        ):
            data = decode_text(data, path).encode()
        lines = enumerate(data.removeprefix(codecs.BOM_UTF8).splitlines(), 1)
        named |= {line: f"{path}:{number}: the pattern" for number, line in lines if line.strip()}
    patterns = (
        Pattern(text, regex and bool(_SPECIAL.intersection(text)), ignore_case, name)
        for text, name in named.items()
    )
    return [Rule(os.fsdecode(each.text), {"pattern": [each]}) for each in patterns]


_SPECIAL = frozenset(b".^$*+?{}[]\\|()")
"""A regex without these is a literal, and those compile far faster."""
