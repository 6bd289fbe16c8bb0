"""Runs each regex's NFA on bytes, on decoded UTF-8 or on both, as its Decoding says."""

import numpy as np
from numpy.typing import NDArray

from vyre.array import Array
from vyre.engines.regex.nfa import REST
from vyre.engines.regex.nfa_runs import NO_MATCH, Runs
from vyre.engines.regex.syntax import Decoding
from vyre.engines.regex.text import Positions, Text
from vyre.engines.regex.utf8 import in_binary


class Verifier:
    """Verifies the candidates of one pattern group in one text, in one direction."""

    def __init__(self, text: Text, table: Array, plans: Positions, *, backward: bool) -> None:
        """`table` and `plans` are the automata and the plans of a PatternGroup."""
        self._text = text
        self._text_headers, self._decodings, self._byte_headers = plans[:, [0, 4, 5]].T
        self._on_bytes = Runs(text, table, backward=backward)
        self._on_text = Runs(text, table, backward=backward, utf8=True)

    def continues(self, home: int, pieces: Positions, *runs: Positions) -> NDArray[np.bool]:
        """Returns at which hits the part of the regex from its piece on can match, in any reading.

        The arguments are those of `farthest`.
        """
        decodings, good = self._decodings.take(pieces), np.zeros(len(pieces), bool)
        on_bytes = decodings == Decoding.BYTES
        if len(rows := np.flatnonzero(~on_bytes)):
            headers = self._text_headers.take(pieces[rows])
            found, met = self._on_text.farthest(home, headers, *(a[rows] for a in runs), state=REST)
            good[rows], on_bytes[rows] = found != NO_MATCH, met
        if len(rows := np.flatnonzero(on_bytes & ~good & (decodings != Decoding.TEXT_ONLY))):
            headers = self._byte_headers.take(pieces[rows])
            found, _ = self._on_bytes.farthest(home, headers, *(a[rows] for a in runs), state=REST)
            good[rows] = found != NO_MATCH
        return good

    def farthest(self, home: int, pieces: Positions, *runs: Positions) -> Positions:
        """Returns where the farthest match of each piece's regex ends, or NO_MATCH.

        `home` is as for `Runs.farthest`, and `runs` are its starts, lows and highs.
        """

        def run(
            reader: Runs, headers: Positions, rows: Positions | slice
        ) -> tuple[Positions, NDArray[np.bool]]:
            starts, lows, highs = (each[rows] for each in runs)
            return reader.farthest(home, headers.take(pieces[rows]), starts, lows, highs)

        decodings = self._decodings.take(pieces)
        on_bytes = decodings == Decoding.BYTES
        if on_bytes.all():
            return run(self._on_bytes, self._byte_headers, slice(None))[0]
        found, met_character = np.full(len(pieces), NO_MATCH), np.zeros(len(pieces), bool)
        decoded = np.flatnonzero(~on_bytes) if on_bytes.any() else slice(None)
        found[decoded], met_character[decoded] = run(self._on_text, self._text_headers, decoded)
        # A run that met only single bytes would end the same way without decoding.
        if met_character.any():
            unmatched = (decodings == Decoding.TEXT) & (found == NO_MATCH)
            on_bytes |= met_character & (unmatched | (decodings >= Decoding.SIGNATURE))
        if len(rows := np.flatnonzero(on_bytes)):
            as_bytes, _ = run(self._on_bytes, self._byte_headers, rows)
            found[rows] = self._preferred(decodings[rows], runs[0][rows], found[rows], as_bytes)
        return found

    def _preferred(
        self, decodings: Positions, starts: Positions, as_text: Positions, as_bytes: Positions
    ) -> Positions:
        """Returns the match on bytes, or else the one on text, unless its line's contents forbid
        it.
        """
        found = np.where(as_bytes == NO_MATCH, as_text, as_bytes)
        needs_binary = decodings == Decoding.TEXT
        needs_text = (decodings == Decoding.SIGNATURE) & (as_bytes == NO_MATCH)
        rows = np.flatnonzero((needs_binary | needs_text) & (found != NO_MATCH))
        bounds = starts[rows], found[rows]
        binary = in_binary(self._text, np.minimum(*bounds), np.maximum(*bounds))
        found[rows[binary != needs_binary[rows]]] = NO_MATCH
        return found
