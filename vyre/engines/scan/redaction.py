"""Redacts matches in the names of archive members, since a name can hold a secret too."""

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from vyre.engines.regex.text import Text
from vyre.engines.rules.rule_set import RuleSet
from vyre.engines.scan.unpacking import SEPARATOR, Document

REDACTED = "[redacted]"


def redacted_paths(rules: RuleSet, documents: Sequence[Document]) -> dict[Document, str]:
    """Returns each document's path, with `[redacted]` for what the rules match in its names."""
    names = [*{name: None for document in documents for name in document.names}]
    shown = dict(zip(names, _redacted(rules, names), strict=True))
    return {
        document: SEPARATOR.join([document.file, *(shown[name] for name in document.names)])
        for document in documents
    }


def _redacted(rules: RuleSet, names: Sequence[str]) -> list[str]:
    """Redacts every match. Conditions are ignored, since one may hold for a file but not its
    name.
    """
    encoded = [name.encode(errors="surrogateescape") for name in names]
    data, offsets = b"".join(encoded), np.cumsum([0, *map(len, encoded)]).tolist()
    parts, resume = [b""] * len(encoded), offsets[:-1]
    for rows, shown in rules._matches(Text.of(data, offsets)):
        for _, start, end in (rows if rules._disjoint else rows[shown]).tolist():
            record = bisect_right(offsets, start) - 1
            if resume[record] <= start:
                parts[record] += data[resume[record] : start] + REDACTED.encode()
            resume[record] = max(resume[record], end)
    return [
        (part + data[start:stop]).decode(errors="surrogateescape")
        for part, start, stop in zip(parts, resume, offsets[1:], strict=True)
    ]
