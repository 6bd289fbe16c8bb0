"""Running automata from many positions to their ends, in time that is linear in the text.

Runs stop at common boundaries. Those that are in one state there have one future, which is worked
out once. A run that lasts is also guessed to be in its state at later boundaries, so that a long
match is followed in parallel.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from vyre import ops
from vyre.array import Array
from vyre.engines._anchored import FIRST_STATE
from vyre.engines._text import STRIDE, Positions, Text

NO_MATCH = np.iinfo(np.int64).min
_FIRST_STRIDE = 128
_MAX_GUESSES = 1 << 14
_FIELDS = 6


class _Run(NamedTuple):
    """`at` is negated for a backward run, so that it always rises. The text is `low` to `high`."""

    header: int
    state: int
    at: int
    low: int
    high: int


_Leg = tuple[int, _Run | None]
"""The farthest match on a part of a run's way, and what is left of the run after it."""


class Runs:
    """The runs of one table, in one direction, over one text."""

    def __init__(self, text: Text, table: Array, *, backward: bool) -> None:
        self._text, self._table, self._backward = text, table, backward
        self._sign = -1 if backward else 1
        self._crossings: dict[_Run, _Leg] = {}
        """How the runs that enter a window leave it. Later windows' runs may come the same way."""

    def farthest(
        self, home: int, headers: Positions, starts: Positions, lows: Positions, highs: Positions
    ) -> Positions:
        """Where each run's farthest match ends, or NO_MATCH. They start in the window of `home`."""
        runs = np.stack(
            [headers, np.full(len(starts), FIRST_STATE), self._sign * starts, lows, highs], axis=1
        )
        found, left = self._advance(home, runs, 2 * _FIRST_STRIDE - runs[:, 2] % _FIRST_STRIDE)
        if len(going := np.flatnonzero(left[:, 1])):
            keys = (left[going, 2] - left[going, 2].min() << 32) + left[going, 0] + left[going, 1]
            _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
            distinct = [_Run(*row) for row in left[going[firsts]].tolist()]
            found[going] = np.maximum(found[going], np.array(self._finish(home, distinct))[which])
        return np.where(found == NO_MATCH, found, self._sign * found)

    def _advance(self, home: int, runs: Positions, steps: Positions) -> tuple[Positions, Positions]:
        """The farthest match of each run within its steps, and the runs after them."""
        start, stop = self._text.around(home)
        data, left = self._text.resident(home, start, stop), runs.copy()
        # The margin is wider than a stride, so no run meets an edge that only the window has.
        bounds = np.clip(runs[:, 3:] - start, 0, stop - start)
        fields = np.column_stack(
            [runs[:, :2], self._sign * runs[:, 2] - start, steps, bounds]
        ).astype(np.uint32)
        most = self._text.backend.limits.binding_bytes // (4 * _FIELDS)
        parts = (fields[at : at + most] for at in range(0, len(fields), most))
        reached = np.concatenate(
            [
                ops.match.dfa_extend(data, self._table, part, self._backward).numpy()
                for part in parts
            ]
        )
        left[:, 1], left[:, 2] = reached[:, 0], runs[:, 2] + steps
        found = self._sign * (reached[:, 1].astype(np.int64) + start)
        return np.where(reached[:, 1] == 0xFFFFFFFF, NO_MATCH, found), left

    def _finish(self, home: int, runs: list[_Run]) -> list[int]:
        legs = self._cross(home, runs)
        entering, seen = {run for _, run in legs.values() if run}, set[_Run]()
        while entering:
            first = min(entering, key=lambda run: run.at)
            home = self._sign * first.at - self._backward
            here = {run for run in entering if self._is_inside(home, run)}
            if unknown := here - self._crossings.keys():
                self._crossings |= self._cross(home, unknown)
            seen |= here
            entering = entering - here | {run for each in here if (run := self._crossings[each][1])}
        whole = _joined(legs | {run: self._crossings[run] for run in seen})
        return [whole[run][0] for run in runs]

    def _is_inside(self, home: int, run: _Run) -> bool:
        return (
            self._sign * run.at - self._backward
        ) // self._text.window == home // self._text.window

    def _cross(self, home: int, runs: Collection[_Run]) -> dict[_Run, _Leg]:
        """Takes runs to their ends, or out of the window."""
        legs: dict[_Run, _Leg] = {}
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
                | {run for run in guessed if run not in legs and self._is_inside(home, run)}
            ]
            rows = np.array(tried)
            found, left = self._advance(home, rows, STRIDE - rows[:, 2] % STRIDE)
            for run, match, rest in zip(tried, found.tolist(), left.tolist(), strict=True):
                legs[run] = (match, _Run(*rest) if rest[1] else None)
            following = set()
            for start in waiting:
                next_run: _Run | None = start
                while next_run and next_run in legs and next_run not in seen:
                    seen.add(next_run)
                    next_run = legs[next_run][1]
                if next_run and next_run not in legs and self._is_inside(home, next_run):
                    following.add(next_run)
            waiting, guesses = following, 4 * guesses + 1
        whole = _joined({run: legs[run] for run in seen})
        return {run: whole.get(run, (NO_MATCH, run)) for run in runs}


def _joined(legs: dict[_Run, _Leg]) -> dict[_Run | None, _Leg]:
    """Each leg with all those that follow it."""
    whole: dict[_Run | None, _Leg] = {}
    for run in sorted(legs, key=lambda run: -run.at):
        match, rest = legs[run]
        later, rest = whole.get(rest, (NO_MATCH, rest))
        whole[run] = (max(match, later), rest)
    return whole
