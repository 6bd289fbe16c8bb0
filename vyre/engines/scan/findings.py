"""Converts the matches of a scan to findings, with their lines, texts and fingerprints."""

import codecs
import heapq
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from vyre.engines.regex.syntax import is_utf8
from vyre.engines.regex.text import Text
from vyre.engines.rules.rule import Rule
from vyre.engines.rules.rule_set import RuleSet
from vyre.engines.scan import fingerprints
from vyre.engines.scan.contents import Contents, chunks, find
from vyre.engines.scan.reading import Batch, Records
from vyre.engines.scan.transcoding import Transcoded, characters, is_plain_text
from vyre.engines.scan.unpacking import Coverage, Document
from vyre.spec.documents.text import escaped

SHOWN_BYTES = 4096
SHOWN_LINE_BYTES = 1 << 20
_NEWLINE = re.compile(rb"\n")
_OVERRUN_BYTES = 16 << 10
_NAMES_BYTES = re.compile(rb"[\0-\6]|\\[x0-3]|\(\?\w*-\w*u")
"""A control byte, an escape for a byte, or the flag for bytes."""


@dataclass(frozen=True, slots=True)
class Finding:
    """A match in a file. Offsets count from 0. Lines and columns count from 1, columns in bytes.

    In UTF-16 or UTF-32 text, offsets count the file's bytes, and columns count bytes of UTF-8.
    """

    path: str
    """The file, or for a member of an archive `outer.zip!inner.txt`."""
    rule: Rule
    start: int
    end: int
    line: int
    column: int
    character: int
    """The column in code points, with the line read as UTF-8."""
    head: bytes
    """The match, or the start of a long one."""
    omitted: int
    """How many bytes of the match follow the head."""
    fingerprint: str
    old_fingerprints: tuple[str, ...]
    """The fingerprints that a baseline of vyre 0.1.0 may have for this finding."""
    _line: tuple[bytes, int] = (b"", 0)
    """If it was asked for, the match's first line, and how many of its bytes are left out."""
    _secret: tuple[bytes, int] | None = None
    """For a rule of gitleaks, the secret or its start, and how many of its bytes are left out."""
    _after: tuple[int, int] = (1, 1)
    """The line and the column, in code points, that follow the match."""

    @property
    def text(self) -> str:
        """The match as one printable line. A long one is cut, and says how many bytes are left
        out.
        """
        return printable(self.head, self.omitted)

    @property
    def secret(self) -> str:
        """The part of `text` that a rule of gitleaks calls the secret. Otherwise, all of it."""
        return printable(*self._secret) if self._secret else self.text


def printable(head: bytes, omitted: int = 0) -> str:
    """Returns bytes as one line of text, with a note of how many more there are."""
    shown = escaped(head.decode(errors="surrogateescape"))
    return shown + f"... ({omitted:,} more bytes)" * bool(omitted)


class Detail(NamedTuple):
    """Which of the parts of a finding that take time to make are wanted."""

    fingerprints: bool
    lines: bool


class _Hit(NamedTuple):
    number: int
    """Which of the batch's documents it is in."""
    pattern: tuple[int, int]
    """The numbers of the rule and of its pattern, which is -1 if the rule fired with no match."""
    finding: Finding
    in_text: bool
    """Whether it was found in the transcoded text, and not in the document's own bytes."""


def findings(
    rules: RuleSet, batch: Batch, paths: Mapping[Document, str], detail: Detail
) -> Iterator[Finding]:
    """Yields the findings of each document in turn, by start. `paths` are the paths to report."""
    hits = _hits(rules, batch, batch.raw, paths, detail)
    if batch.texts.numbers:
        hits = _merged(rules, batch, hits, _hits(rules, batch, batch.texts, paths, detail))
    for number, pattern, finding, _ in hits:
        document = batch.documents[number]
        if document.parent and pattern[1] >= 0:
            document.parent.matched.setdefault(pattern, Coverage()).add(document.ranges)
        elif document.parent and document.stored is not document:
            document.parent.matched[pattern] = Coverage()
        if not _is_settled_by_a_member(document, pattern, finding):
            yield finding


def _is_settled_by_a_member(archive: Document, pattern: tuple[int, int], finding: Finding) -> bool:
    """Returns whether a match in an archive's raw bytes repeats one in a member, or is excluded."""
    if pattern[1] < 0:
        return pattern in archive.matched
    # A member's own path decides what a rule of gitleaks reports in it.
    settled = archive.packed if finding.rule.filter else archive.matched.get(pattern, ())
    return finding.start in archive.excluded or finding.start in settled


def _merged(
    rules: RuleSet, batch: Batch, raw: Iterator[_Hit], text: Iterator[_Hit]
) -> Iterator[_Hit]:
    """Merges the hits in the documents' bytes and in their transcoded text, without duplicates."""

    def place(hit: _Hit) -> tuple[int, int]:
        transcoded = batch.documents[hit.number].text
        if hit.pattern[1] < 0:
            return hit.number, -1
        start = hit.finding.start
        return hit.number, transcoded.unit_start(start) if transcoded else start

    for (number, unit), group in groupby(heapq.merge(text, raw, key=place), place):
        hits = [*group]
        in_text = {hit.pattern: hit for hit in hits if hit.in_text}
        in_bytes = [hit for hit in hits if not hit.in_text]
        if batch.documents[number].text is None:
            yield from hits
        elif unit < 0:
            # `not word` must hold in both, but sizes and integers are those of the raw bytes.
            yield from (h for h in in_bytes if h.pattern in in_text or _measures(h.finding.rule))
        else:
            old = {hit.pattern: hit.finding.old_fingerprints for hit in in_bytes}
            for pattern, hit in in_text.items():
                # A private key's header has no old fingerprint, and must not inherit one.
                known_as = hit.finding.old_fingerprints and old.get(pattern, ())
                yield hit._replace(finding=replace(hit.finding, old_fingerprints=known_as))
            own = (hit for hit in in_bytes if hit.pattern not in in_text)
            yield from (h for h in own if not _is_misread(rules, batch.documents[number], h))


def _is_misread(rules: RuleSet, document: Document, hit: _Hit) -> bool:
    """Returns whether a text pattern matched only by reading UTF-16 or UTF-32 code units as bytes.

    In UTF-16, `a.b` would match `ab`, and `0` would match half of a Cyrillic letter.
    """
    if not (document.text and document.contents):
        return False
    for pattern, _ in hit.finding.rule.patterns[rules._names[hit.pattern[1]]]:
        is_text = (pattern.typed or pattern.re2) and is_utf8(pattern.text)
        if not is_text or _NAMES_BYTES.search(pattern.text):
            return False
    return not is_plain_text(document.contents, document.text, hit.finding.start, hit.finding.end)


def _measures(rule: Rule) -> bool:
    if (condition := rule.condition) is None:
        return False
    return condition.entropy or bool(condition.reads) or "filesize" in condition.text


class _Place(NamedTuple):
    line: int
    column: int
    character: int
    offset: int


class _Cursor:
    """Moves forward through a document, tracking the line, the column and the offset in the
    file.
    """

    def __init__(self, data: Contents, text: Transcoded | None) -> None:
        self.data, self._text, self._at = data, text, 0
        self.line = self.column = self.character = 1
        self.offset = text.start if text else 0
        self._line_text, self._line_stop = (b"", 0), -1

    def advance(self, target: int) -> None:
        self.line, self.column, self.character, self.offset = self.place_of(target)
        self._at = target

    def place_of(self, later: int) -> _Place:
        line, column, character, offset = self.line, self.column, self.character, self.offset
        if self._at < len(codecs.BOM_UTF8) <= later and self.data[:3] == codecs.BOM_UTF8:
            character -= 1
        for piece in chunks(self.data, self._at, later):
            if breaks := piece.count(b"\n"):
                line, column, character = line + breaks, 1, 1
            tail = piece[piece.rfind(b"\n") + 1 :]
            column += len(tail)
            character += characters(tail)
            offset += self._text.source_bytes(piece) if self._text else len(piece)
        return _Place(line, column, character, offset)

    def line_text(self) -> tuple[bytes, int]:
        """Returns the start of the current line, and how many more bytes it has."""
        if self._at > self._line_stop:
            start = max(self._at - self.column + 1, 0)
            self._line_stop = find(self.data, _NEWLINE, self._at, len(self.data))
            head = self.data[start : min(self._line_stop, start + SHOWN_LINE_BYTES)]
            omitted = self._line_stop - start - len(head)
            self._line_text = head.removeprefix(codecs.BOM_UTF8).removesuffix(b"\r"), omitted
        return self._line_text


def _cursor(document: Document, data: Contents, in_text: bool) -> _Cursor:
    """Returns a cursor at the start of a document's bytes, or of its transcoded text."""
    text = document.text if in_text else None
    cursor = _Cursor(data, text)
    if text and text.appended and document.contents:
        (plain := _Cursor(document.contents, None)).advance(text.start)
        cursor.line, cursor.column, cursor.character = plain.line, plain.column, plain.character
    return cursor


def _shown(data: Contents, start: int, end: int) -> tuple[bytes, int]:
    """Returns a range of the data or its start, and how many of its bytes are left out."""
    head = data[start : min(end, start + SHOWN_BYTES)]
    return head, end - start - len(head)


def _hits(
    rules: RuleSet,
    batch: Batch,
    records: Records,
    paths: Mapping[Document, str],
    detail: Detail,
) -> Iterator[_Hit]:
    if not records.numbers:
        return
    in_text, offsets = records is batch.texts, records.offsets.tolist()
    rows = rules._findings(
        Text(records.data, records.offsets),
        lambda record: batch.documents[records.numbers[record]].place,
    )
    for record, own in groupby(rows, lambda row: row[0]):
        number, data, base = records.numbers[record], records.parts[record], offsets[record]
        document = batch.documents[number]
        cursor, member = _cursor(document, data, in_text), document.member
        for _, index, slot, start, end, *secret in own:
            rule, start, end = rules._rules[index], start - base, end - base
            known_as: tuple[str, tuple[str, ...]]
            if not detail.fingerprints:
                known_as = "", ()
            elif slot >= 0:
                beyond = document.following(_OVERRUN_BYTES) if end == len(data) else b""
                known_as = fingerprints.of_match(
                    document.file, member, rule.id, data, (start, end), beyond, rule.base64
                )
            else:
                whole = document.stored.contents or b""
                known_as = fingerprints.of_contents(document.file, member, rule.id, whole), ()
            cursor.advance(start)
            after = cursor.place_of(end)
            finding = Finding(
                paths[document],
                rule,
                cursor.offset,
                min(after.offset, len(document.contents or b"")),
                cursor.line,
                cursor.column,
                cursor.character,
                *_shown(data, start, end),
                *known_as,
                cursor.line_text() if detail.lines and slot >= 0 else (b"", 0),
                _shown(data, secret[0] - base, secret[1] - base) if secret else None,
                (after.line, after.character),
            )
            yield _Hit(number, (index, slot), finding, in_text)
