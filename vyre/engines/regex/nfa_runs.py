"""Runs NFAs from many start positions, in time that is linear in the text.

Runs pause at common boundaries. Those that have the same threads at a boundary behave alike from
there on, so only one of them continues. A long run is also started speculatively, with its current
threads, at later boundaries, so that a long match is followed in parallel.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vyre import ops
from vyre.array import Array
from vyre.engines.regex.nfa import START
from vyre.engines.regex.text import STRIDE, Positions, Text

NO_MATCH = np.iinfo(np.int64).min
_FIRST_STRIDE = 64
_MAX_GUESSES = 1 << 14
_FIRST_WIDTH = 8
"""The threads that a run has room for, until it needs more."""
_MAX_THREADS = 1 << 22
"""The most threads that all the runs of one launch have room for."""
_ALIVE, _CROWDED, _MET_CHARACTER = 1, 2, 4
_AT, _STEPS = 1, 2
_DENSE = 64
"""Runs are dense if they have at most this many bytes of text each."""

_Words = NDArray[np.uint32]


class _Run(NamedTuple):
    """An NFA at a position in the record from `low` to `high`. A backward run negates `at`."""

    header: int
    at: int
    low: int
    high: int
    threads: bytes


class _Advanced(NamedTuple):
    """What became of some runs in their steps."""

    farthest: Positions
    met_character: NDArray[np.bool]
    survivors: Positions
    """For each run, the index of its threads in `threads`, which is 0 if it has none left."""
    threads: list[bytes]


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
        self,
        home: int,
        headers: Positions,
        starts: Positions,
        lows: Positions,
        highs: Positions,
        *,
        state: int = START,
    ) -> tuple[Positions, NDArray[np.bool]]:
        """Returns where the farthest match of each run from `state` ends, or NO_MATCH.

        All runs start in the window that holds the position `home`. The second result says which
        runs may have read a multi-byte character.
        """
        at = self._sign * starts
        steps = 2 * _FIRST_STRIDE - (at & _FIRST_STRIDE - 1)
        first = np.full((len(at), 1), state, np.uint32)
        found, met_character, survivors, threads = self._advance(
            home, (headers, at, lows, highs), steps, first, resumed=False
        )
        if len(going := np.flatnonzero(survivors)):
            left = np.stack([a[going] for a in (headers, at + steps, lows, highs, survivors)], 1)
            automata, keys = np.unique(left[:, 0], return_inverse=True)
            keys += (left[:, 1] // _FIRST_STRIDE * len(threads) + left[:, 4]) * len(automata)
            _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
            runs = [_Run._make((*row[:-1], threads[row[-1]])) for row in left[firsts].tolist()]
            found[going] = np.maximum(found[going], np.array(self._finish(home, runs))[which])
            met_character[going] = True
        # NO_MATCH is its own negation.
        return np.negative(found, out=found) if self._backward else found, met_character

    def _advance(
        self,
        home: int,
        runs: Sequence[Positions],
        steps: Positions,
        threads: _Words,
        *,
        resumed: bool,
    ) -> _Advanced:
        """Takes each run's `steps`. `runs` has a column for each number of a _Run.

        The op stops a run that is out of room or has worked long, and that one is launched again.
        """
        (start, stop), (headers, at, lows, highs) = self._text.around(home), runs
        # The margin is wider than a stride, so no run meets an edge that only the window has.
        lows, highs = (np.clip(each, start, stop) - start for each in (lows, highs))
        columns = (headers, self._sign * at - start, steps, lows, highs)
        fields = np.stack(columns, axis=1, dtype=np.uint32, casting="unsafe")
        data = self._text.resident(home, start, stop)
        room = min(self._text.backend.limits.binding_bytes // 8, _MAX_THREADS)
        utf8 = self._utf8 and not self._stay_in_ascii(self._sign * at, steps)
        found, met_character = np.full(len(at), NO_MATCH), np.zeros(len(at), bool)
        survivors, numbers = np.zeros(len(at), np.int64), {b"": 0}
        width = max(_FIRST_WIDTH, threads.shape[1])
        waiting = [(np.arange(len(at)), fields, threads, width, resumed)]
        while waiting:
            rows, fields, threads, width, resumed = waiting.pop()
            if len(rows) > (most := max(room // width, 1)):
                waiting.append((rows[most:], fields[most:], threads[most:], width, resumed))
                rows, fields, threads = rows[:most], fields[:most], threads[:most]
            reached, following = ops.match.nfa_extend(
                data, self._table, fields, threads, width, int(resumed), self._backward, utf8
            )
            taken, farthest, flags = reached.numpy().T
            matched = np.flatnonzero(farthest != 0xFFFFFFFF)
            found[rows[matched]] = self._sign * (farthest[matched].astype(np.int64) + start)
            met_character[rows[flags & _MET_CHARACTER != 0]] = True
            if not (alive := flags & _ALIVE != 0).any():
                continue
            threads, done = following.numpy().reshape(-1, width), taken == fields[:, _STEPS]
            survivors[rows[alive & done]] = _numbered(threads[alive & done], numbers)
            if len(again := np.flatnonzero(alive & ~done)):
                fields = fields[again]
                fields[:, _AT] += np.negative(taken[again]) if self._backward else taken[again]
                fields[:, _STEPS] -= taken[again]
                width *= 4 if (flags & _CROWDED).any() else 1
                waiting.append((rows[again], fields, threads[again], width, True))
        return _Advanced(found, met_character, survivors, [*numbers])

    def _stay_in_ascii(self, positions: Positions, steps: Positions) -> bool:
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
        waiting, seen = {run for run in runs if self._is_inside(home, run)}, set[_Run]()
        guesses, guessed = 0, set[_Run]()
        while waiting:
            # A wrong guess often ends with the right threads, so each is followed once more.
            sequels = {rest for run in guessed if (rest := segments[run][1])}
            ahead = range(STRIDE, STRIDE * (min(guesses, _MAX_GUESSES // len(waiting)) + 1), STRIDE)
            aligned = (run for run in waiting if not run.at % STRIDE)
            guessed = {run._replace(at=run.at + step) for run in aligned for step in ahead}
            guessed, sequels = (
                {run for run in each if run not in segments and self._is_inside(home, run)}
                for each in (guessed, sequels)
            )
            segments |= self._segments(home, [*waiting | guessed | sequels])
            following, known = set(), len(seen)
            for start in waiting:
                next_run: _Run | None = start
                while next_run and next_run in segments and next_run not in seen:
                    seen.add(next_run)
                    next_run = segments[next_run][1]
                if next_run and next_run not in segments and self._is_inside(home, next_run):
                    following.add(next_run)
            # The guesses grow only as long as they pay.
            waiting, guesses = following, max(4 * (len(seen) - known) // len(waiting), guesses // 2)
        whole = _joined({run: segments[run] for run in seen})
        return {run: whole.get(run, (NO_MATCH, run)) for run in runs}

    def _segments(self, home: int, runs: list[_Run]) -> dict[_Run, _Segment]:
        """Advances runs to their next boundaries."""
        headers, at, lows, highs = np.array([run[:-1] for run in runs]).T
        lists = np.array([run.threads for run in runs]).view(np.uint32).reshape(len(runs), -1)
        found, _, survivors, threads = self._advance(
            home, (headers, at, lows, highs), STRIDE - at % STRIDE, lists, resumed=True
        )
        segments: dict[_Run, _Segment] = {}
        for run, match, k in zip(runs, found.tolist(), survivors.tolist(), strict=True):
            rest = run._replace(threads=threads[k], at=run.at + STRIDE - run.at % STRIDE)
            segments[run] = (match, rest if k else None)
        return segments


def _numbered(threads: _Words, numbers: dict[bytes, int]) -> Positions:
    """Returns the number of each row of threads, and adds those that are new to `numbers`."""
    fresh = np.ones(len(threads), bool)
    fresh[1:] = (threads[1:] != threads[:-1]).any(axis=1)
    lists = (row[row != 0].tobytes() for row in threads[fresh])
    found: Positions = np.array(
        [numbers.setdefault(each, len(numbers)) for each in lists], np.int64
    )
    return found[np.cumsum(fresh, dtype=np.int64) - 1]


def _joined(segments: dict[_Run, _Segment]) -> dict[_Run | None, _Segment]:
    """Returns each segment merged with all the segments that follow it."""
    whole: dict[_Run | None, _Segment] = {}
    for run in sorted(segments, key=lambda run: -run.at):
        match, rest = segments[run]
        later, rest = whole.get(rest, (NO_MATCH, rest))
        whole[run] = (max(match, later), rest)
    return whole
