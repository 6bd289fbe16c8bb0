"""Timing the rows, and checking what each library returns."""

import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np

import vyre
from vyre.backends import selection
from vyre_tools.bench.peers import Peer, installed
from vyre_tools.bench.row import Prepared, Row
from vyre_tools.bench.workloads import Work

SAMPLES = 5
WARM_UP_SECONDS = 1.0
_ENOUGH_SECONDS = 1.0
"""A slow entry stops taking samples after this long."""

RESIDENT, FROM_HOST = "resident", "from host"


@dataclass(frozen=True)
class Timing:
    """One library on one row. `seconds` is the median time of a call."""

    row: str
    data: str
    by: str
    seconds: float
    input_bytes: int
    correct: bool


@dataclass(frozen=True)
class Report:
    """One run."""

    backend: str
    date: str
    cpus: int | None
    operand_bytes: int
    calls_a_wait: int
    versions: dict[str, str]
    timings: list[Timing]

    def lead(self, timing: Timing) -> float:
        """How many times as fast vyre was as this, with its data in the same place."""
        key = (timing.row, timing.data, "vyre")
        ours = next(each for each in self.timings if (each.row, each.data, each.by) == key)
        return timing.seconds / ours.seconds

    def as_json(self) -> dict[str, Any]:
        """The report, with each lead."""
        timings = [asdict(each) | {"vyre_lead": self.lead(each)} for each in self.timings]
        return {"format": 1} | asdict(self) | {"timings": timings}

    def lines(self) -> Iterator[tuple[str, ...]]:
        """The rows of the table. GB/s counts the input, or for lz4 the output."""
        for each in self.timings:
            lead = "" if each.by == "vyre" else f"{self.lead(each):.2f}x"
            speed = f"{each.input_bytes / each.seconds / 1e9:.1f}"
            verdict = lead if each.correct else "WRONG"
            yield (
                each.row,
                each.data,
                each.by,
                f"{each.seconds * 1e3:.{3 + (each.seconds < 1e-4)}f}",
                speed,
                verdict,
            )


def run(rows: Sequence[Row], nbytes: int, calls: int, progress: Callable[[str], object]) -> Report:
    """Races every row on seeded operands of about `nbytes` each."""
    peers = installed()
    timings: list[Timing] = []
    for row in rows:
        progress(row.name)
        work, racing = row.work(nbytes), [peer for peer in peers if peer.name in row.entries]
        if work.expected is None:
            last, args = row.entries[racing[-1].name], (racing[-1].module, *work.operands)
            with vyre.use("reference"), np.errstate(all="ignore"):
                result = last.prepare(*args)() if isinstance(last, Prepared) else last(*args)
                work = replace(work, expected=row.comparable(np.asarray(result)))
        found = [each for peer in racing for each in _race(row, peer, work, calls)]
        timings += sorted(found, key=lambda each: each.data != RESIDENT)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    versions = {peer.name: peer.version for peer in peers}
    return Report(str(selection.current()), now, os.cpu_count(), nbytes, calls, versions, timings)


def _race(row: Row, peer: Peer, work: Work, calls: int) -> Iterator[Timing]:
    entry, operands, expected = row.entries[peer.name], work.operands, work.expected
    nbytes = work.nbytes or sum(operand.nbytes for operand in operands)

    def timing(data: str, call: Callable[[], Any], batch: int) -> Timing:
        with np.errstate(all="ignore"):
            seconds, result = _time(call, peer.wait, batch)
        result = entry.interpret(result) if isinstance(entry, Prepared) else result
        host = result if isinstance(result, np.ndarray | np.generic) else peer.download(result)
        compared = row.comparable(np.asarray(host)).astype(expected.dtype, copy=False)
        loose = peer.name in row.inexact
        correct = (
            np.allclose(compared, expected, 1e-3) if loose else np.array_equal(compared, expected)
        )
        return Timing(row.name, data, peer.name, seconds, nbytes, correct)

    if row.transfer and not peer.on_device:
        return
    resident = [peer.upload(operand) for operand in operands]
    place, batch = (RESIDENT, calls * row.calls) if peer.on_device else (FROM_HOST, 1)
    if isinstance(entry, Prepared):
        yield timing(place, entry.prepare(peer.module, *resident), batch)
    elif row.transfer == "upload":
        yield timing(FROM_HOST, partial(peer.upload, *operands), 1)
    elif row.transfer == "download":
        yield timing(RESIDENT, partial(peer.download, *resident), 1)
    else:
        call = partial(entry, peer.module)
        yield timing(place, partial(call, *resident), batch)
        if peer.on_device:
            yield timing(FROM_HOST, lambda: peer.download(call(*map(peer.upload, operands))), 1)
    resident.clear()
    peer.release()


def _time(call: Callable[[], Any], wait: Callable[[], object], batch: int) -> tuple[float, Any]:
    """The median time of a call in batches that end in one wait, and the last call's result."""
    result = None

    def sample() -> float:
        nonlocal result
        result, start = None, time.perf_counter()
        for _ in range(batch):
            result = call()
        wait()
        return time.perf_counter() - start

    # The first batches compile kernels and fill memory pools, and raise an idle GPU's clock.
    warmed = sample()
    while warmed < WARM_UP_SECONDS:
        warmed += sample()
    samples = [sample()]
    while len(samples) < SAMPLES and sum(samples) < _ENOUGH_SECONDS:
        samples.append(sample())
    return statistics.median(samples) / batch, result
