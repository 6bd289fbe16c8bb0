"""Runs anchored DFAs from many start positions, in time that is linear in the text.

Runs pause at common boundaries. Those that are in the same state at a boundary behave alike from
there on, so only one of them continues. A long run is also started speculatively, in its current
state, at later boundaries, so that a long match is followed in parallel.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vyre import ops
from vyre.array import Array
from vyre.engines.regex.anchored_dfa import FIRST_STATE
from vyre.engines.regex.text import STRIDE, Positions, Text

NO_MATCH = np.iinfo(np.int64).min
_FIRST_STRIDE = 128
_MAX_GUESSES = 1 << 14
_FIELDS = 6
_DENSE = 64
"""Runs are dense if they have at most this many bytes of text each."""
_STATE = (1 << 31) - 1
"""The bit above a state says that its run has met a multi-byte character."""


class _Run(NamedTuple):
    """A DFA at a position in the record from `low` to `high`. A backward run negates `at`."""

    header: int
    state: int
    at: int
    low: int
    high: int


_Segment = tuple[int, _Run | None]
"""The farthest match in one segment of a run, and the run's state after it if it is still alive."""


class Runs:
    """The runs of one table, in one direction, over one text, which they may decode as UTF-8."""

    def __init__(self, text: Text, table: Array, *, backward: bool, utf8: bool = False) -> None:
        self._text, self._table, self._backward, self._utf8 = text, table, backward, utf8
        self._sign = -1 if backward else 1
        self._crossings: dict[_Run, _Segment] = {}
        """The outcome of each run that entered a window. Runs from later windows reuse these."""

    def farthest(
        self, home: int, headers: Positions, starts: Positions, lows: Positions, highs: Positions
    ) -> tuple[Positions, NDArray[np.bool]]:
        """Returns where each run's farthest match ends, or NO_MATCH.

        All runs start in the window that holds the position `home`. The second result says which
        runs may have read a multi-byte character.
        """
        at = self._sign * starts
        steps = 2 * _FIRST_STRIDE - (at & _FIRST_STRIDE - 1)
        found, states = self._advance(home, (headers, FIRST_STATE, at, lows, highs), steps)
        met_character = states != 0
        states &= _STATE
        if len(going := np.flatnonzero(states)):
            left = np.stack([each[going] for each in (headers, states, at + steps, lows, highs)], 1)
            keys = (left[:, 2] - left[:, 2].min() << 32) + left[:, 0] + left[:, 1]
            _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
            distinct = [_Run(*row) for row in left[firsts].tolist()]
            found[going] = np.maximum(found[going], np.array(self._finish(home, distinct))[which])
        # NO_MATCH is its own negation.
        return np.negative(found, out=found) if self._backward else found, met_character

    def _advance(
        self, home: int, runs: Iterable[Positions | int], steps: Positions
    ) -> tuple[Positions, Positions]:
        """Returns each run's farthest match within its `steps`, and its state after them.

        `runs` has a column for each field of a _Run.
        """
        (start, stop), (headers, states, at, low, high) = self._text.around(home), runs
        # The margin is wider than a stride, so no run meets an edge that only the window has.
        low, high = np.clip(low, start, stop), np.clip(high, start, stop)
        fields, positions = np.empty((len(steps), _FIELDS), np.uint32), self._sign * at
        fields[:, 0], fields[:, 1], fields[:, 3] = headers, states, steps
        for k, column in ((2, positions), (4, low), (5, high)):
            np.subtract(column, start, out=fields[:, k], casting="unsafe")
        data = self._text.resident(home, start, stop)
        most = self._text.backend.limits.binding_bytes // (4 * _FIELDS)
        utf8 = self._utf8 and not self._stay_in_ascii(positions, steps)
        parts = [
            ops.match.dfa_extend(
                data, self._table, fields[first : first + most], self._backward, utf8
            )
            for first in range(0, len(fields), most)
        ]
        after, farthest = np.concatenate([each.numpy().T for each in parts], 1, dtype=np.int64)
        unmatched = farthest == 0xFFFFFFFF
        farthest += start
        farthest *= self._sign
        farthest[unmatched] = NO_MATCH
        return farthest, after

    def _stay_in_ascii(self, positions: Positions | int, steps: Positions) -> bool:
        """Returns whether the runs can skip decoding. The check is worth making only for dense
        runs.
        """
        reach = int(steps.max()) + 1
        low, high = int(np.min(positions)) - reach, int(np.max(positions)) + reach
        if high - low > _DENSE * len(steps):
            return False
        return bool(self._text.read(max(low, 0), min(high, self._text.size)).max() < 0x80)

    def _finish(self, home: int, runs: list[_Run]) -> list[int]:
        segments = self._cross(home, runs)
        entering, seen = {run for _, run in segments.values() if run}, set[_Run]()
        while entering:
            first = min(entering, key=lambda run: run.at)
            home = self._sign * first.at - self._backward
            here = {run for run in entering if self._is_inside(home, run)}
            if unknown := here - self._crossings.keys():
                self._crossings |= self._cross(home, unknown)
            seen |= here
            entering = entering - here | {run for each in here if (run := self._crossings[each][1])}
        whole = _joined(segments | {run: self._crossings[run] for run in seen})
        return [whole[run][0] for run in runs]

    def _is_inside(self, home: int, run: _Run) -> bool:
        return (
            self._sign * run.at - self._backward
        ) // self._text.window == home // self._text.window

    def _cross(self, home: int, runs: Collection[_Run]) -> dict[_Run, _Segment]:
        """Advances runs until they die or leave the window."""
        segments: dict[_Run, _Segment] = {}
        waiting, seen, guesses = {run for run in runs if self._is_inside(home, run)}, set[_Run](), 0
        while waiting:
            ahead = range(STRIDE, STRIDE * (min(guesses, _MAX_GUESSES // len(waiting)) + 1), STRIDE)
            guessed = (
                run._replace(at=run.at + step)
                for run in waiting
                if not run.at % STRIDE
                for step in ahead
            )
            tried = [
                *waiting
                | {run for run in guessed if run not in segments and self._is_inside(home, run)}
            ]
            columns = np.array(tried).T
            found, states = self._advance(home, columns, STRIDE - columns[2] % STRIDE)
            states &= _STATE
            for run, match, state in zip(tried, found.tolist(), states.tolist(), strict=True):
                rest = run._replace(state=state, at=run.at + STRIDE - run.at % STRIDE)
                segments[run] = (match, rest if state else None)
            following = set()
            for start in waiting:
                next_run: _Run | None = start
                while next_run and next_run in segments and next_run not in seen:
                    seen.add(next_run)
                    next_run = segments[next_run][1]
                if next_run and next_run not in segments and self._is_inside(home, next_run):
                    following.add(next_run)
            waiting, guesses = following, 4 * guesses + 1
        whole = _joined({run: segments[run] for run in seen})
        return {run: whole.get(run, (NO_MATCH, run)) for run in runs}


def _joined(segments: dict[_Run, _Segment]) -> dict[_Run | None, _Segment]:
    """Returns each segment merged with all the segments that follow it."""
    whole: dict[_Run | None, _Segment] = {}
    for run in sorted(segments, key=lambda run: -run.at):
        match, rest = segments[run]
        later, rest = whole.get(rest, (NO_MATCH, rest))
        whole[run] = (max(match, later), rest)
    return whole
