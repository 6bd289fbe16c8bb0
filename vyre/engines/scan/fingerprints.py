"""Fingerprints, which identify findings in a baseline.

A pattern often matches only the start of a secret, such as `password =` or the header of a private
key. So a fingerprint covers the match and the value that it belongs to, but nothing that depends on
its position.
"""

import codecs
import hashlib
import os
import re
from collections.abc import Iterable

from vyre.engines.scan.contents import Contents, chunks

LINE_BYTES = 4096
"""How much of the rest of a line, or of a value on the following lines, is covered."""
BLOCK_BYTES = 256 << 10
"""How much of a key is covered."""
_LOOKBEHIND_BYTES = 128

_KEY_START = re.compile(rb"-{4,5} ?BEGIN [^\n-]{1,60}-{4,5}|PuTTY-User-Key-File-\d")
_KEY_END = re.compile(rb"-{4,5} ?END [^\n-]{1,60}-{4,5}|Private-MAC: \w+")
_BASE64 = re.compile(rb"[A-Za-z0-9+/]{32}")
_KEY_LINES = re.compile(
    rb"(?:\n[^\n]*?[\w-]: [^\n]*+){0,4}(?:\s*\n[^\n]*?%s[^\n]*+)+" % _BASE64.pattern
)
"""The lines after the header of a key that has no footer."""
_WIDE_KEY_START = "BEGIN ".encode("utf-16-le")
_TOKEN_BYTES = bytes(set(range(0x21, 0x100)) - set(b"\"'`=:,;<>()[]{}"))
_REST_OF_NAME = re.compile(rb"[\w.-]*+\W*+")
_OPENS_VALUE = re.compile(rb"""(?:[:=\\(\[{]|\w>|: *[|>][+-]?|"{3}|'{3})\Z""")
_HERE_DOCUMENT = re.compile(rb"""<<[-~]? ?["']?([A-Z_]+)["']?\s*\Z""")
_VALUE_FIELD = re.compile(rb"""\n[ \t]*["']?value["']? *[:=][^\n]*""", re.IGNORECASE)
"""The line after a name in a list of variables, as Kubernetes has them."""
_CONTINUED_LINES = re.compile(rb"(?:\n[^\n]*\\\r?(?=\n))*+\n[^\n]*")
_REST_OF_BASE64 = re.compile(
    rb"[A-Za-z0-9+/]{0,76}(?:\s*[A-Za-z0-9+/]{60,}+)++(?:\s*[A-Za-z0-9+/]++=*(?![^\r\n]))?"
)
_OVERRUNS = [re.compile(each) for each in (rb"\w*", rb"\S*", rb".*")]


def of_match(
    file: str,
    member: str,
    rule: str,
    data: Contents,
    span: tuple[int, int],
    beyond: bytes,
    base64: bool,
) -> tuple[str, tuple[str, ...]]:
    """Returns a match's fingerprint, and the fingerprints of vyre 0.1.0 that are still accepted.

    Those covered only the file's path and the match, so they do not identify a private key. In an
    archive, the old match could also run into the bytes `beyond` the end of its member. With
    `base64`, the match may be the start of a long secret in that encoding.
    """
    start, end = span
    rest, is_start_of_key = _continuation(data, start, end)
    if base64 and (run := _REST_OF_BASE64.match(data[end : end + BLOCK_BYTES])):
        rest += run[0]
    # White space is dropped, so that indentation and line endings do not change the fingerprint.
    rest = b"".join(rest.split())
    before = data[max(start - _LOOKBEHIND_BYTES, 0) : start].removeprefix(codecs.BOM_UTF8)
    if start_of_token := before[len(before.rstrip(_TOKEN_BYTES)) :]:
        rest += b"\n" + start_of_token
    current = _digest(file, member, rule, chunks(data, start, end), rest)
    if is_start_of_key:
        return current, ()
    if not (member or rest or beyond):
        return current, (current,)
    overruns = {b"", *(found[0] for each in _OVERRUNS if beyond and (found := each.match(beyond)))}
    old = (_digest(file, "", rule, chunks(data, start, end), each) for each in sorted(overruns))
    return current, tuple(old)


def of_contents(file: str, member: str, rule: str, data: Contents) -> str:
    """Returns the fingerprint of a finding that is about a whole file."""
    return _digest(file, member, rule, chunks(data), b"")


def _digest(file: str, member: str, rule: str, match: Iterable[bytes], rest: bytes) -> str:
    place = f"{os.path.normpath(file)}{member}\0{rule}\0"
    digest = hashlib.sha256(place.encode(errors="surrogateescape"))
    for piece in match:
        digest.update(piece)
    digest.update(rest)
    return digest.hexdigest()[:32]


def _continuation(data: Contents, start: int, end: int) -> tuple[bytes, bool]:
    """Returns the bytes after a match that may belong to its secret, and whether they end a key."""
    start = max(start, end - BLOCK_BYTES)
    low = max(start - _LOOKBEHIND_BYTES, 0)
    near = data[low : end + LINE_BYTES]
    before, match = near[: start - low].rpartition(b"\n")[2], near[start - low : end - low]
    # In a binary file, a string ends at its padding.
    line = near[end - low :].partition(b"\n")[0].partition(b"\0\0")[0]
    line = b"" if match.endswith(b"\n") else line
    lines, match_end = before + match + line, len(before) + len(match)
    after = end + len(line) - match.endswith(b"\n")
    if (b"BEGIN " in lines or b"PuTTY" in lines) and (headers := [*_KEY_START.finditer(lines)]):
        unfinished = any(
            header.start() < match_end
            and header.end() > len(before)
            and not _KEY_END.search(lines, header.end(), match_end)
            for header in headers
        )
        closed = bool(_KEY_END.search(lines, headers[-1].end()))
        body = b"" if closed else _rest_of_key(data[after : after + BLOCK_BYTES])
        return line + body, unfinished and bool(closed or body or _BASE64.search(line))
    if (header := lines.find(_WIDE_KEY_START)) >= 0:
        # A key in UTF-16, inside a binary file, is read without its zeros.
        first = start - len(before) + header % 2
        narrow = data[first : end + 2 * BLOCK_BYTES][::2].replace(b"\0", b"\n")
        return _continuation(narrow, (start - first + 1) // 2, (end - first + 1) // 2)
    if here := _HERE_DOCUMENT.search(lines, len(before)):
        following = data[after : after + LINE_BYTES]
        return line + re.split(rb"\n[ \t]*%s\b" % here[1], following, maxsplit=1)[0], False
    if _REST_OF_NAME.fullmatch(line):
        return line + _value(lines, data[after : after + LINE_BYTES]), False
    return line, False


def _value(opening: bytes, following: bytes) -> bytes:
    """Returns the following lines that hold a name's value, if the name's own line does not."""
    if not _OPENS_VALUE.search(opening.rstrip()[-16:]):
        return field[0] if (field := _VALUE_FIELD.match(following)) else b""
    if (quotes := opening.rstrip()[-3:]) in (b'"""', b"'''"):
        return following.partition(quotes)[0]
    if quotes.endswith(b"\\"):
        value = _CONTINUED_LINES.match(following)
    else:
        indent = len(opening) - len(opening.lstrip())
        # A string, or an item of a YAML list, need not be indented further than its name.
        value = re.match(rb"""(?:\s*\n[ \t]{%d}(?:[ \t"']|- )[^\n]*+)+""" % indent, following)
    return value[0] if value else b""


def _rest_of_key(following: bytes) -> bytes:
    if next_key := _KEY_START.search(following):
        following = following[: next_key.start()]
    if footer := _KEY_END.search(following):
        return following[: footer.end()]
    body = _KEY_LINES.match(following)
    return body[0] if body else b""
