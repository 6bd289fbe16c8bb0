"""What a Matcher should find, by Python's `re`, and real source text."""

import re
from functools import cache
from pathlib import Path

import numpy as np


def finditer(patterns, data, flags=0):
    found = [
        [k, *match.span()]
        for k, pattern in enumerate(patterns)
        for match in re.finditer(pattern, data, re.M | flags)
    ]
    return sorted(found, key=lambda row: (row[1], row[2], row[0]))


def finditer_text(patterns, data, flags=0):
    """The same for patterns that are str, on the decoded data, with positions in bytes."""
    text = data.decode(errors="surrogateescape")
    return in_bytes(text, finditer(patterns, text, flags))


def in_bytes(text, rows):
    offsets = np.cumsum([0, *(len(each.encode(errors="surrogateescape")) for each in text)])
    return [[k, int(offsets[start]), int(offsets[end])] for k, start, end in rows]


def every_end(patterns, data):
    """By brute force: for each end, the leftmost start."""
    found = []
    for k, pattern in enumerate(patterns):
        for end in range(1, len(data) + 1):
            # The look-ahead pins the end and leaves the assertions their context.
            pinned = r"(?:%s)(?=(?s:.{%d})\Z)"
            pinned = pinned if isinstance(pattern, str) else pinned.encode()
            if match := re.search(pinned % (pattern, len(data) - end), data, re.M):
                found.append([k, match.start(), end])
    return sorted(found, key=lambda row: (row[1], row[2], row[0]))


@cache
def source_files():
    return [path.read_bytes() for path in sorted(Path(np.__file__).parent.glob("lib/*.py"))]
