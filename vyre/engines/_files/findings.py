"""From the rows of a scan to findings, with their lines, texts and fingerprints."""

import codecs
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vyre.documents.text import escaped
from vyre.engines._files.reading import Batch
from vyre.engines._rule_files import Rule
from vyre.engines._rules import RuleSet
from vyre.engines._text import FILE_WINDOW, Text

SHOWN_BYTES = 4096


@dataclass(frozen=True, slots=True)
class Finding:
    """A match in a file. Offsets count from 0, and lines and columns, in bytes, from 1."""

    path: str
    rule: Rule
    start: int
    end: int
    line: int
    column: int
    character: int
    """The column in code points, were the line UTF-8."""
    head: bytes
    """The match, or the start of a long one."""
    fingerprint: str

    @property
    def text(self) -> str:
        """The match on one line. What is left out of a long one is said."""
        rest = self.end - self.start - len(self.head)
        shown = escaped(self.head.decode(errors="surrogateescape"))
        return shown + f"... ({rest:,} more bytes)" * bool(rest)


def findings(rules: RuleSet, batch: Batch) -> Iterator[Finding]:
    """Those of each file in turn, by their start."""
    text, offsets = Text(batch.data, batch.offsets), batch.offsets.tolist()
    record, at, line, column, character = -1, 0, 1, 1, 1
    for rows in rules._findings(text):
        for number, rule, _, start, end in rows.tolist():
            if number != record:
                record, at, line, column = number, offsets[number], 1, 1
                character = int(text.read(at, min(at + 3, start)).tobytes() != codecs.BOM_UTF8)
            for piece in _pieces(text, at, start):
                line += (breaks := piece.count(b"\n"))
                tail = piece[piece.rfind(b"\n") + 1 :]
                later = (
                    0 if tail.isascii() else int((np.frombuffer(tail, np.uint8) >> 6 == 2).sum())
                )
                column, character = (1, 1) if breaks else (column, character)
                column, character = column + len(tail), character + len(tail) - later
            at, path, base = start, batch.paths[record], offsets[record]
            # A rule that fires with no match is about the whole file.
            content = (start, end) if end > start else offsets[record : record + 2]
            fingerprint = _fingerprint(path, rules._rules[rule], _pieces(text, *content))
            head = text.read(start, min(end, start + SHOWN_BYTES)).tobytes()
            yield Finding(
                path,
                rules._rules[rule],
                start - base,
                end - base,
                line,
                column,
                character,
                head,
                fingerprint,
            )


def _pieces(text: Text, start: int, stop: int) -> Iterator[bytes]:
    for at in range(start, stop, FILE_WINDOW):
        yield text.read(at, min(at + FILE_WINDOW, stop)).tobytes()


def _fingerprint(path: str, rule: Rule, content: Iterator[bytes]) -> str:
    digest = hashlib.sha256(
        f"{os.path.normpath(path)}\0{rule.id}\0".encode(errors="surrogateescape")
    )
    for piece in content:
        digest.update(piece)
    return digest.hexdigest()[:32]
