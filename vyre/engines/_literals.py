"""The texts of patterns, and confirming the literals of which a search found only the start."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vyre.engines._banks import Pattern
from vyre.engines._text import STRIDE, Positions, Text

_COMPARED_AT_ONCE = 1 << 22
_FOLDED = np.array([[*range(256)], [*bytes(range(256)).lower()]], np.uint8)
"""What each byte is compared as, without and with `ignore_case`."""


class Literals:
    """Numbered as the patterns are."""

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        texts = [each.text.lower() if each.ignore_case else each.text for each in patterns]
        self.lengths = np.array([*map(len, texts)], np.int64)
        self._pool = np.frombuffer(b"".join(texts), np.uint8)
        self._starts = np.cumsum(self.lengths) - self.lengths
        self._folding = np.array([each.ignore_case for each in patterns], np.uint8)

    def confirmed(self, text: Text, rows: Positions, known: Positions) -> NDArray[np.bool]:
        """Which rows (pattern, start, end) are matches, given that they are up to `known`."""
        good, going, width = np.ones(len(rows), bool), np.arange(len(rows)), 4
        while len(going):
            width = max(min(4 * width, STRIDE, _COMPARED_AT_ONCE // len(going)), 1)
            numbers, starts, ends = rows[going].T[:, :, None]
            places = np.minimum(known[going, None] + np.arange(width), ends - 1)
            found = _FOLDED[self._folding[numbers], text.bytes_at(places)]
            good[going] = (found == self._pool[self._starts[numbers] + places - starts]).all(axis=1)
            known = known + width
            going = going[good[going] & (known[going] < ends[:, 0])]
        return good
