"""The patterns of `vyre scan -e` and `-f`, as rules."""

import codecs
import json
import os
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from vyre import files
from vyre.engines.regex.parser import parse
from vyre.engines.regex.pattern_groups import Pattern, naming
from vyre.engines.regex.syntax import MAX_LENGTH
from vyre.engines.rules.edges import Edge
from vyre.engines.rules.rule import Form, Rule
from vyre.errors import VyreError
from vyre.spec.documents.text import decode_text

MAX_BYTES = 16 << 20
MAX_LINES = 250_000

_SPECIAL = frozenset(b".^$*+?{}[]\\|()")
"""A regex without these is a literal, and those compile far faster."""
_LEADING_FLAGS = re.compile(rb"(?:\(\?[a-zA-Z-]+\))*")


def pattern_rules(
    given: Sequence[str],
    lists: Sequence[Path],
    regex: bool,
    ignore_case: bool,
    redact: bool,
    *,
    words: bool = False,
    by_line: bool = False,
    longest: bool = False,
) -> list[Rule]:
    """Returns a rule for each distinct pattern, with the pattern as its id.

    `words` keeps only whole words. `by_line` and `longest` are those of a Pattern.
    """
    named = {
        line: "a pattern of -e"
        for text in given
        for line in os.fsencode(text).splitlines() or [b""]
    }
    for path in lists:
        lines = enumerate(_lines(path), 1)
        named |= {line: f"{path}:{number}: the pattern" for number, line in lines if line.strip()}
    for name in (name for text, name in named.items() if len(text) > MAX_LENGTH):
        raise VyreError(f"{name} is over {MAX_LENGTH:,} bytes", "check that this is a list")
    make = partial(Pattern, typed=True, by_line=by_line, longest=longest)
    patterns = (
        make(text, regex and bool(_SPECIAL.intersection(text)), ignore_case, name, redact)
        for text, name in named.items()
    )
    return [
        Rule(
            each.text.decode(errors="surrogateescape"),
            {"pattern": _as_word(each) if words else [Form(each)]},
        )
        for each in patterns
    ]


def _as_word(pattern: Pattern) -> list[Form]:
    """Returns the forms that match a pattern only as a whole word.

    The first match of `foo|foobar` in "foobar" is no word, but a later choice is. So a regex is
    also tried with the end of a word after it, which makes its automaton look further.
    """
    if not pattern.regex:
        return [Form(pattern, Edge.WORD)]
    # The regex is first checked as it was written, since brackets around it could hide a fault.
    with naming(pattern):
        parse(pattern.text, typed=True, ignore_case=pattern.ignore_case, multiline=True)
    body = _LEADING_FLAGS.sub(b"", pattern.text, count=1)
    flags = pattern.text.removesuffix(body)
    # In a verbose regex, a comment may run to the end of the line.
    group = b"%b(?:%b%b)" % (flags, body, b"\n" * (b"x" in flags))
    return [
        Form(pattern._replace(text=group + rb"\W"), Edge.WORD_AND_NEXT),
        Form(pattern._replace(text=group + rb"\Z"), Edge.WORD),
    ]


def _lines(path: Path) -> list[bytes]:
    fix = "split it, and scan once for each part"
    data = _as_utf8(files.read(path, MAX_BYTES, fix), path)
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise files.unreadable(path, f"the file has over {MAX_LINES:,} lines", fix)
    # A file made by concatenating lists may have a BOM on any line.
    lines = [line.removeprefix(codecs.BOM_UTF8) for line in data.splitlines()]
    _note_doubts(path, lines)
    return lines


def _as_utf8(data: bytes, path: Path) -> bytes:
    """Decodes a list that is in UTF-16 or UTF-32, and leaves any other as it is."""
    encoding = json.detect_encoding(data)
    if encoding.startswith("utf-8"):
        return data
    if encoding in ("utf-16", "utf-32"):
        return decode_text(data, path).encode()
    # With no BOM, the guess rests on zeros at the start, and binary signatures have those too.
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        return data
    if "\0" not in text and max(text) <= "\xff":
        return text.encode()
    # Lines of other scripts could still be signatures, so both readings are searched for.
    return data + b"\n" + text.encode() if "\n" in text and "\0" not in text else data


def _note_doubts(path: Path, lines: Sequence[bytes]) -> None:
    """Prints a note for patterns that look like mistakes. They are still searched for as
    written.
    """
    doubts: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        text = line.decode(errors="replace")
        if "\ufffd" in text:
            doubts.setdefault("is not UTF-8, and matches only its own bytes", number)
        elif text.strip() not in (text, ""):
            doubts.setdefault("has a space at an end, which must match too", number)
    for doubt, number in doubts.items():
        print(f"{path}:{number}: note: the pattern {doubt}", file=sys.stderr)
