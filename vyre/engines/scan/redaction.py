"""Redacts matches in the names of archive members, since a name can hold a secret too."""

import re
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from vyre.engines.regex.text import Text
from vyre.engines.rules.rule_set import RuleSet
from vyre.engines.scan.unpacking import SEPARATOR, Document

REDACTED = "[redacted]"
_SEPARATORS = re.compile(rb"[^\w\x80-\xff]|_")
_MOST_CUTS = 16
_LONGEST_PART = 255


def redacted_paths(rules: RuleSet, documents: Sequence[Document]) -> dict[Document, str]:
    """Returns each document's path, with `[redacted]` for what the rules match in its names."""
    names = [*{name: None for document in documents for name in document.names}]
    shown = dict(zip(names, _redacted(rules, names), strict=True))
    return {
        each: SEPARATOR.join([each.label + each.file, *(shown[name] for name in each.names)])
        for each in documents
    }


def _redacted(rules: RuleSet, names: Sequence[str]) -> list[str]:
    """Redacts every match. Conditions are ignored, since one may hold for a file but not its
    name.
    """
    encoded = [name.encode(errors="surrogateescape") for name in names]
    parts = [(k, *span) for k, name in enumerate(encoded) for span in _parts_of(name)]
    texts = [encoded[k][start:stop] for k, start, stop in parts]
    offsets, spans = np.cumsum([0, *map(len, texts)]).tolist(), []
    for rows, shown in rules._matches(Text.of(b"".join(texts), offsets), anywhere=True):
        for _, start, end in (rows if rules._disjoint else rows[shown]).tolist():
            k, first, _ = parts[part := bisect_right(offsets, start) - 1]
            spans.append((k, first + start - offsets[part], first + end - offsets[part]))
    shown_parts, resume = [b""] * len(encoded), [0] * len(encoded)
    for k, start, end in sorted(spans):
        if resume[k] <= start:
            shown_parts[k] += encoded[k][resume[k] : start] + REDACTED.encode()
        resume[k] = max(resume[k], end)
    return [
        (part + name[start:]).decode(errors="surrogateescape")
        for part, name, start in zip(shown_parts, encoded, resume, strict=True)
    ]


def _parts_of(name: bytes) -> list[tuple[int, int]]:
    """Returns the spans to search: the name, and what comes before each of its last separators.

    Many regexes want a quote, a space or the end of the text after a secret, and a name has a dot.
    """
    ends = [each.start() for each in _SEPARATORS.finditer(name, 1)][-_MOST_CUTS:]
    return [(0, len(name)), *((max(end - _LONGEST_PART, 0), end) for end in ends)]
