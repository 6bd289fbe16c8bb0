"""Running each regex's automaton over bytes, over decoded UTF-8, or both, as its Reading says."""

import numpy as np

from vyre.array import Array
from vyre.engines._runs import NO_MATCH, Runs
from vyre.engines._syntax import Reading
from vyre.engines._text import Positions, Text
from vyre.engines._utf8 import in_binary


class Readings:
    """The runs of one table, in one direction, over one text."""

    def __init__(self, text: Text, table: Array, *, backward: bool) -> None:
        self._text = text
        self._on_bytes = Runs(text, table, backward=backward)
        self._on_text = Runs(text, table, backward=backward, utf8=True)

    def farthest(self, home: int, readings: Positions, *runs: Positions) -> Positions:
        """Returns where each run's farthest match ends, or NO_MATCH.

        `home` and `runs` are the arguments of `Runs.farthest`.
        """
        on_bytes = readings == Reading.BYTES
        if on_bytes.all():
            return self._on_bytes.farthest(home, *runs)[0]
        if on_bytes.any():
            found, met_character = np.full(len(readings), NO_MATCH), np.zeros(len(readings), bool)
            decoded = np.flatnonzero(~on_bytes)
            found[decoded], met_character[decoded] = self._on_text.farthest(
                home, *(column[decoded] for column in runs)
            )
        else:
            found, met_character = self._on_text.farthest(home, *runs)
        # A run that met only single bytes would end the same way without decoding.
        if met_character.any():
            unmatched = (readings == Reading.TEXT) & (found == NO_MATCH)
            on_bytes |= met_character & (unmatched | (readings >= Reading.SIGNATURE))
        if len(rows := np.flatnonzero(on_bytes)):
            as_bytes, _ = self._on_bytes.farthest(home, *(column[rows] for column in runs))
            found[rows] = self._preferred(readings[rows], runs[1][rows], found[rows], as_bytes)
        return found

    def _preferred(
        self, readings: Positions, starts: Positions, as_text: Positions, as_bytes: Positions
    ) -> Positions:
        """Takes the match on bytes or else the one on text, unless its line rules it out."""
        found = np.where(as_bytes == NO_MATCH, as_text, as_bytes)
        needs_binary = readings == Reading.TEXT
        needs_text = (readings == Reading.SIGNATURE) & (as_bytes == NO_MATCH)
        rows = np.flatnonzero((needs_binary | needs_text) & (found != NO_MATCH))
        bounds = starts[rows], found[rows]
        binary = in_binary(self._text, np.minimum(*bounds), np.maximum(*bounds))
        found[rows[binary != needs_binary[rows]]] = NO_MATCH
        return found
