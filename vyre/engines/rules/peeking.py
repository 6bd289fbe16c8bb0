"""Reads a few bytes at each of many places in a text."""

import numpy as np

from vyre.engines.regex.text import Positions, Text

OUTSIDE = -1
_BLOCK = 1 << 20


def peek(text: Text, starts: Positions, count: int, lows: Positions, highs: Positions) -> Positions:
    """Returns a row of `count` bytes for each start. Those outside its low and high are OUTSIDE."""
    found = np.full((len(starts), count), OUTSIDE, np.int16)
    order = np.argsort(blocks := starts // _BLOCK, kind="stable")
    # Only the blocks that are asked for are read, since the text may be a huge file.
    for rows in np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1):
        places = starts[rows, None] + np.arange(count)
        inside = (lows[rows, None] <= places) & (places < highs[rows, None])
        if len(places := places[inside]):
            part, low = found[rows], int(places.min())
            part[inside] = text.read(low, int(places.max()) + 1)[places - low]
            found[rows] = part
    return found.astype(np.int64)
