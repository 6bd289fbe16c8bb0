"""Writes findings as SARIF 2.1.0, with all that GitHub's code scanning requires of it."""

import json
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import vyre
from vyre.engines.rules.rule import Rule
from vyre.engines.scan.findings import Finding
from vyre.engines.scan.statistics import Statistics

MAX_RESULTS = 25_000
"""GitHub refuses a run with more results, or with more rules."""
SHOWN_RESULTS, MAX_RUNS = 5_000, 20
_MAX_TAGS, _MAX_DESCRIPTION = 20, 1000
_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_HELP = (
    "If the match is a secret, revoke it and remove it from the file. To accept the match, add it "
    "to the baseline or allow it in the rule."
)


class Result(NamedTuple):
    """A finding, and the name of its rule, its text and its fingerprint as they may be shown."""

    finding: Finding
    name: str
    text: str
    fingerprint: str


def log(results: Iterable[Result], stats: Statistics) -> Iterator[str]:
    """Yields a log in pieces. Each MAX_RESULTS are a run, with the rules that fired in it."""
    yield f'{{"$schema": "{_SCHEMA}", "version": "2.1.0", "runs": [{{"results": ['
    fired, count = dict[str, Rule](), 0
    for _, own in groupby(results, lambda each: each.finding.path):
        seen = Counter[str]()
        for each in own:
            if count and count % MAX_RESULTS == 0:
                yield _end_of_run(fired, count, []) + ', {"results": ['
                fired = {}
            seen[each.fingerprint] += 1
            yield (",\n" if fired else "\n") + json.dumps(_result(each, seen[each.fingerprint]))
            fired[each.name], count = each.finding.rule, count + 1
    failures = [
        {"level": "error", "message": _message(error.problem), "locations": [_location(path)]}
        for path, error in sorted(stats.failures, key=lambda failure: failure[0])
    ]
    yield _end_of_run(fired, count, failures) + "]}\n"
    if count > SHOWN_RESULTS:
        limits = f"shows {SHOWN_RESULTS:,} results of a run, and takes {MAX_RUNS} runs"
        note = f"note: the log has {count:,} results in runs of {MAX_RESULTS:,}; GitHub {limits}"
        print(f"{note}. Narrow the scan, or use --baseline", file=sys.stderr)


def _result(result: Result, occurrence: int) -> dict[str, Any]:
    finding, name, text, fingerprint = result
    subject = finding.rule.description.removesuffix(".") or name
    region = {
        "startLine": finding.line,
        "startColumn": finding.character,
        "endLine": finding._after[0],
        "endColumn": finding._after[1],
        "byteOffset": finding.start,
        "byteLength": finding.end - finding.start,
    }
    return {
        "ruleId": name,
        "level": finding.rule.severity,
        "message": _message(f"{subject}: {text}" if text else subject),
        "locations": [_location(finding.path, region=region)],
        # GitHub's own hash of a line is not keyed, so a guess at a secret could be tested with it.
        "partialFingerprints": {
            "primaryLocationLineHash": f"{fingerprint}:{occurrence}",
            "vyre/v2": fingerprint,
        },
    }


def _end_of_run(fired: Mapping[str, Rule], count: int, failures: list[dict[str, Any]]) -> str:
    """Returns what follows a run's results. `count` includes those of the runs before it."""
    rules = [_described(name, rule) for name, rule in fired.items()]
    run: dict[str, Any] = {
        "tool": {"driver": {"name": "vyre", "version": vyre.__version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "invocations": [
            {"executionSuccessful": not failures, "toolExecutionNotifications": failures}
        ],
    }
    if count > MAX_RESULTS:
        # GitHub takes only one run of a tool for each category.
        run["automationDetails"] = {"id": f"vyre/part-{-(-count // MAX_RESULTS)}/"}
    return "\n], " + json.dumps(run)[1:]


def _described(name: str, rule: Rule) -> dict[str, Any]:
    description = rule.description.strip() or f"Matches {name}"
    return {
        "id": name,
        "shortDescription": _message(description.splitlines()[0], _MAX_DESCRIPTION),
        "fullDescription": _message(description, _MAX_DESCRIPTION),
        "help": _message(f"{description}\n{_HELP}"),
        "defaultConfiguration": {"level": rule.severity},
    } | ({"properties": {"tags": rule.tags[:_MAX_TAGS]}} if rule.tags else {})


def _message(text: str, most: int | None = None) -> dict[str, str]:
    """Returns a message of at most so many characters, with no placeholder and no link in it."""
    # Brackets stand for themselves unless they can make a link, as in [text](target).
    unlinked = re.sub(r"[][\\]", r"\\\g<0>", text) if "](" in text else text
    written = unlinked.replace("{", "{{").replace("}", "}}")
    if most and len(written) > most:
        return _message(text[: len(text) * most // len(written) - 4] + "...", most)
    return {"text": written}


def _location(path: str, **more: object) -> dict[str, Any]:
    place = Path(path)
    uri = place.as_uri() if place.is_absolute() else quote(os.fsencode(place.as_posix()))
    # A URI may have the `!` that leads to a member of an archive.
    uri = uri.replace("%21", "!")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **more}}
