"""The output formats of a scan. Each streams its text, so findings are never held in memory."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import groupby

from vyre.engines.scan.findings import Finding, printable
from vyre.engines.scan.redaction import REDACTED
from vyre.engines.scan.statistics import Statistics
from vyre.spec.documents.text import escaped
from vyre_tools import sarif
from vyre_tools.fingerprint_keys import Key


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
        """Yields a SARIF log in pieces."""
        return sarif.log(
            (
                sarif.Result(
                    each, self._name(each.rule.id), self._text(each), self._fingerprint(each)
                )
                for each in self._findings
            ),
            stats,
        )
