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


def every_end(patterns, data):
    """By brute force: for each end, the leftmost start."""
    found = []
    for k, pattern in enumerate(patterns):
        for end in range(1, len(data) + 1):
            # The look-ahead pins the end and leaves the assertions their context.
            if match := re.search(
                rb"(?:%b)(?=(?s:.{%d})\Z)" % (pattern, len(data) - end), data, re.M
            ):
                found.append([k, match.start(), end])
    return sorted(found, key=lambda row: (row[1], row[2], row[0]))


@cache
def source_files():
    return [path.read_bytes() for path in sorted(Path(np.__file__).parent.glob("lib/*.py"))]
