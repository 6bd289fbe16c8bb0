"""The output formats of a scan. Each streams its text, so findings are never held in memory."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

import vyre
from vyre.engines.rules.rule import Rule
from vyre.engines.scan.findings import Finding, printable
from vyre.engines.scan.redaction import REDACTED
from vyre.engines.scan.statistics import Statistics
from vyre.spec.documents.text import escaped
from vyre_tools.fingerprint_keys import Key

_SARIF_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


class Report:
    """Formats findings. `names` maps rule ids to displayed names, and `key` keys the
    fingerprints.
    """

    def __init__(
        self,
        findings: Iterable[Finding],
        names: Mapping[str, str],
        *,
        redact: bool,
        key: Key | None,
    ) -> None:
        self._findings, self._redact, self._key = findings, redact, key
        self._name = cache(lambda id: escaped(names[id]))

    def _text(self, finding: Finding) -> str:
        return REDACTED if self._redact and finding.head else finding.text

    def _fingerprint(self, finding: Finding) -> str:
        return self._key.keyed(finding.fingerprint) if self._key else finding.fingerprint

    def lines(self) -> Iterator[str]:
        """Yields `path:line:column:rule:text` for each finding."""
        for each in self._findings:
            place = f"{escaped(each.path)}:{each.line}:{each.column}"
            yield f"{place}:{self._name(each.rule.id)}:{self._text(each)}\n"

    def like_grep(self, *, whole_lines: bool, numbered: bool, alone: str | None) -> Iterator[str]:
        """Yields each match, or once each line that has one. The path `alone` is not printed."""
        last = None
        for each in self._findings:
            if whole_lines and last == (last := (each.path, each.line, each._line)):
                continue
            head, omitted = each._line if whole_lines else (each.head, each.omitted)
            *cells, end = head.split(b"\t")
            text = "\t".join([*map(printable, cells), printable(end, omitted)])
            prefix = [escaped(each.path)] * (each.path != alone) + [str(each.line)] * numbered
            yield ":".join([*prefix, REDACTED if self._redact and each.head else text]) + "\n"

    def files(self, *, counted: bool) -> Iterator[str]:
        """Yields each path that has findings, with their number if `counted` is set."""
        for path, own in groupby(self._findings, lambda each: each.path):
            yield escaped(path) + f":{sum(1 for _ in own)}" * counted + "\n"

    def json_lines(self) -> Iterator[str]:
        """Yields each finding as one line of JSON."""
        for each in self._findings:
            place = {key: getattr(each, key) for key in ("start", "end", "line", "column")}
            about: dict[str, object] = {
                "severity": each.rule.severity,
                "text": self._text(each),
                "fingerprint": self._fingerprint(each),
                "key_id": self._key.id if self._key else None,
            }
            if each.rule.filter:
                secret = self._text(each) if self._redact else each.secret
                about |= {"secret": secret, "tags": each.rule.tags}
            yield (
                json.dumps({"path": each.path, "rule": self._name(each.rule.id), **place, **about})
                + "\n"
            )

    def sarif(self, stats: Statistics) -> Iterator[str]:
        """Yields a SARIF 2.1.0 log in pieces. It describes only the rules that fired."""
        yield f'{{"$schema": "{_SARIF_SCHEMA}", "version": "2.1.0", "runs": [{{"results": ['
        fired: dict[str, Rule] = {}
        for each in self._findings:
            yield ",\n" if fired else "\n"
            fired[each.rule.id] = each.rule
            yield json.dumps(self._result(each))
        yield "\n], " + json.dumps(self._run([*fired.values()], stats))[1:] + "]}\n"

    def _result(self, finding: Finding) -> dict[str, Any]:
        name, text = self._name(finding.rule.id), self._text(finding)
        region = {
            "startLine": finding.line,
            "startColumn": finding.character,
            "byteOffset": finding.start,
            "byteLength": finding.end - finding.start,
        }
        message = (finding.rule.description or name) + f": {text}" * bool(text)
        return {
            "ruleId": name,
            "level": finding.rule.severity,
            "message": {"text": message.replace("{", "{{").replace("}", "}}")},
            "locations": [_location(finding.path, region=region)],
            "partialFingerprints": {"vyre/v2": self._fingerprint(finding)},
        }

    def _run(self, rules: Sequence[Rule], stats: Statistics) -> dict[str, Any]:
        described = [
            {"id": self._name(rule.id), "defaultConfiguration": {"level": rule.severity}}
            | ({"shortDescription": {"text": rule.description}} if rule.description else {})
            | ({"properties": {"tags": rule.tags}} if rule.tags else {})
            for rule in rules
        ]
        failures = [
            {"level": "error", "message": {"text": error.problem}, "locations": [_location(path)]}
            for path, error in sorted(stats.failures, key=lambda failure: failure[0])
        ]
        return {
            "tool": {"driver": {"name": "vyre", "version": vyre.__version__, "rules": described}},
            "columnKind": "unicodeCodePoints",
            "invocations": [
                {"executionSuccessful": not failures, "toolExecutionNotifications": failures}
            ],
        }


def _location(path: str, **more: object) -> dict[str, Any]:
    place = Path(path)
    uri = place.as_uri() if place.is_absolute() else quote(os.fsencode(place.as_posix()))
    # A URI may have the `!` that leads to a member of an archive.
    uri = uri.replace("%21", "!")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **more}}
