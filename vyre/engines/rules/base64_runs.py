"""Finds the runs of base64 in a text, and decodes them so that they can be searched."""

import binascii
import re
import string
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from vyre.engines.regex.rows import in_order
from vyre.engines.regex.text import Positions, Text

SHORTEST = 20
"""The fewest characters in a run that is decoded."""
BLOCK = 4 << 20
OVERLAP = 16 << 10
"""How far a run is followed outside its block. A longer match may be cut."""

_SHORTEST_WRAPPED_LINE = 60
_ALPHABET = (string.ascii_letters + string.digits + "+/").encode()
_MARKS = bytes(byte in _ALPHABET for byte in range(256))
_NEXT_LINE = re.compile(
    rb"""(?:\r?\n[ \t]*+|(?:\\r)?\\n)([A-Za-z0-9+/]++)(?==|[ \t]*+(?:[\r\n"'`\\<#|),]|\Z))"""
)
"""A line break, real or escaped, and base64 that nothing but a quote or a comment follows."""


class Decoded:
    """The runs of base64 around one block of a text, decoded.

    A run's first characters may belong to whatever precedes it, so each run is decoded four times,
    from each of its first four characters. Each of those is one record of `text`. The lines of
    a run may instead be separate encodings with no padding, so `lines` has a record for each.
    """

    def __init__(self, source: Text, start: int, stop: int) -> None:
        self._start, self._stop = start, stop
        low, high = max(start - OVERLAP, 0), min(stop + OVERLAP, source.size)
        data = source.read(low, high).tobytes()
        records = np.unique(np.clip(source.offsets - low, 0, len(data))).tolist()
        lines = np.array([*_lines(data, records)], np.int64).reshape(-1, 3)
        digits = b"".join(data[first:last] for first, last, _ in lines.tolist())
        # A digit is a character of base64, numbered by its place among all of them.
        self._first_digits = np.append(0, np.cumsum(lines[:, 1] - lines[:, 0]))
        self._line_starts = lines[:, 0] + low
        padded = digits + b"A" * (-len(digits) % 4 + 4)
        self._phase_bytes = (len(padded) - 4) * 3 // 4
        decoded = (binascii.a2b_base64(padded[k : len(padded) - 4 + k]) for k in range(4))
        whole = np.frombuffer(b"".join(decoded), np.uint8)
        runs = self._first_digits[np.append(lines[:, 2] == 1, True)]
        self.text = self.lines = Text(whole, self._offsets(runs), source.backend)
        if len(runs) < len(self._first_digits):
            self.lines = Text(whole, self._offsets(self._first_digits), source.backend)

    def _offsets(self, first_digits: Positions) -> Positions:
        """Returns the records that start at some digits. A byte that two share is one more."""
        bits = np.maximum(6 * (first_digits - np.arange(4)[:, None]), 0)
        cuts = np.stack([bits // 8, -(-bits // 8)], axis=2).reshape(4, -1)
        offsets: Positions = (cuts + self._phase_bytes * np.arange(4)[:, None]).ravel()
        return offsets

    def matches(self, search: Callable[[Text], Positions]) -> Positions:
        """Returns the sorted rows (form, start, end) that `search` finds in runs or in their lines.

        Where both have a match from one start, the run's counts, unless it runs on into a match of
        a later line.
        """
        in_runs = search(self.text)
        if self.lines is self.text or not len(in_lines := search(self.lines)):
            return in_runs
        rows = np.concatenate([in_lines, in_runs])
        rows = rows[np.lexsort((rows[:, 0], rows[:, 1]))]
        twins = np.flatnonzero((rows[1:, :2] == rows[:-1, :2]).all(axis=1))
        ends = np.searchsorted(in_lines[:, 1], [rows[twins, 2], rows[twins + 1, 2]])
        return in_order(np.delete(rows, twins + (ends[0] < ends[1]), axis=0))

    def in_source(self, rows: Positions) -> Positions:
        """Returns the rows (form, start, end, ...) that start in the block, as in the source."""
        phases = rows[:, 1] // self._phase_bytes
        bits = 8 * (rows[:, 1:3] - (phases * self._phase_bytes)[:, None]) - [0, 1]
        digits = bits // 6 + phases[:, None]
        lines = np.searchsorted(self._first_digits[:-1], digits, "right") - 1
        places = self._line_starts[lines] + digits - self._first_digits[lines] + [0, 1]
        # A match in a shared byte, or in the padding, is in no run.
        whole = np.diff(self.text.records_at(rows[:, 1]), axis=0)[0] > 1
        whole &= digits[:, 1] < self._first_digits[-1]
        inside = (self._start <= places[:, 0]) & (places[:, 0] < self._stop)
        return np.column_stack([rows[:, 0], places, rows[:, 3:]]).compress(whole & inside, axis=0)


def decoded_blocks(source: Text) -> Iterator[Decoded]:
    """Yields each block of a text that has base64 in it."""
    for start in range(0, source.size, BLOCK):
        if (block := Decoded(source, start, min(start + BLOCK, source.size))).text.size:
            yield block


def _lines(data: bytes, records: list[int]) -> Iterator[tuple[int, int, bool]]:
    """Yields the start and the stop of each line of each run, and whether it is the run's first."""
    marks, seed = data.translate(_MARKS), b"\1" * SHORTEST
    for stop, high in pairwise(records):
        while (start := marks.find(seed, stop, high)) >= 0:
            stop = high if (end := marks.find(b"\0", start, high)) < 0 else end
            yield start, stop, True
            while stop - start >= _SHORTEST_WRAPPED_LINE:
                if not (line := _NEXT_LINE.match(data, stop, high)):
                    break
                start, stop = line.span(1)
                yield start, stop, False
