"""Converts UTF-16 and UTF-32 text to UTF-8, the encoding of patterns."""

import codecs
import json
import re
from typing import NamedTuple

from vyre.engines.regex.syntax import is_utf8
from vyre.engines.scan.contents import Contents, chunks, find, gathered

_HEAD_BYTES = 512
_CONTROL = re.compile(rb"[\x00-\x06]")
_END_OF_LINE = re.compile(rb"[\x00-\x06\n]")
_TOKEN_BYTES = 16
_TOKEN = re.compile(rb"[ -~]{%d}" % _TOKEN_BYTES)
_NOT_TEXT = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f\ufffd]")


class Transcoded(NamedTuple):
    """A file's text in UTF-8, without its BOM."""

    contents: Contents
    unit_bytes: int
    """The size of a code unit in the file."""
    start: int
    """Where the text starts in the file: after the BOM, or after what it was appended to."""
    appended: bool = False

    def unit_start(self, offset: int) -> int:
        """Returns the start of the code unit that holds a byte of the file."""
        return offset if offset < self.start else offset - (offset - self.start) % self.unit_bytes

    def source_bytes(self, piece: bytes) -> int:
        """Returns how many bytes of the file hold the characters that start in a piece."""
        units = characters(piece)
        if self.unit_bytes == 2 and not piece.isascii():
            # A character of four bytes in UTF-8 is a surrogate pair in UTF-16.
            units += len(piece) - len(piece.translate(None, bytes(range(0xF0, 0x100))))
        return units * self.unit_bytes


def is_plain_text(data: Contents, text: Transcoded, start: int, end: int) -> bool:
    """Returns whether a match in a file's own bytes ends in plain text, and not in code units.

    Programs append plain text to UTF-16 files. Its lines end in a single byte or with the file,
    and have no byte below 7, which the code units of most alphabets have. The code units of the
    other alphabets are seldom valid UTF-8.
    """
    if end <= text.start:
        return text.appended
    # A token is plain wherever it stands. In UTF-16, each letter of Japanese has the byte "0".
    token = _TOKEN.search(data[max(start, end - 2 * _TOKEN_BYTES) : end])
    if token and token[0].count(b"0") < _TOKEN_BYTES // 4:
        return True
    if _CONTROL.search(data[text.unit_start(end - 1) : end]):
        return False
    stop = find(data, _END_OF_LINE, end - 1, len(data))
    after = data[stop : stop + 2]
    if after[:1] not in (b"", b"\n") or (after == b"\n\0" and text.unit_start(stop) == stop):
        return False
    return is_utf8(_END_OF_LINE.split(data[max(stop - _HEAD_BYTES, text.start) : stop])[-1])


def characters(piece: bytes) -> int:
    """Returns how many characters start in a piece of UTF-8."""
    return len(piece if piece.isascii() else piece.translate(None, bytes(range(0x80, 0xC0))))


def transcoded(data: Contents) -> Transcoded | None:
    """Returns the text of UTF-16 or UTF-32 data, or None for any other data."""
    start = _appended_at(data) if json.detect_encoding(data[:4]).startswith("utf-8") else 0
    head = data[start : start + _HEAD_BYTES]
    if (encoding := json.detect_encoding(head)).startswith("utf-8"):
        return None
    has_bom, unit_bytes = encoding in ("utf-16", "utf-32"), 2 if "16" in encoding else 4
    decoder = codecs.getincrementaldecoder(encoding)
    # Without a BOM the only sign is a zero among the first bytes, which binary files have too.
    if not has_bom and _NOT_TEXT.search(decoder("replace").decode(head)):
        return None
    pieces = codecs.iterdecode(chunks(data, start), encoding, "replace")
    text = gathered(map(str.encode, pieces))
    return Transcoded(text, unit_bytes, start + unit_bytes * has_bom, start > 0)


def _appended_at(data: Contents) -> int:
    """Returns where lines of UTF-16LE follow plain text, as PowerShell's `>>` writes them, or 0."""
    if data[-2:] != b"\n\0":
        return 0
    first = find(data, _CONTROL, 0, len(data))
    return first - 1 if data[first : first + 1] == b"\0" and first else 0
