"""Hiding matches in the names of members, which are part of an archive's contents."""

from collections.abc import Sequence

import numpy as np

from vyre.engines._files.unpacking import SEPARATOR, Document
from vyre.engines._rules import RuleSet
from vyre.engines._text import Text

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
    shown, step = list[str](), rules._files_at_once
    for first in range(0, len(names), step):
        encoded = [name.encode(errors="surrogateescape") for name in names[first : first + step]]
        data, offsets = b"".join(encoded), np.cumsum([0, *map(len, encoded)]).tolist()
        parts, resume = [b""] * len(encoded), offsets[:-1]
        for rows in rules._findings(Text.of(data, offsets)):
            for record, _, _, start, end in rows.tolist():
                if resume[record] <= start < end:
                    parts[record] += data[resume[record] : start] + REDACTED.encode()
                resume[record] = max(resume[record], end)
        shown += (
            (part + data[start:stop]).decode(errors="surrogateescape")
            for part, start, stop in zip(parts, resume, offsets[1:], strict=True)
        )
    return shown
