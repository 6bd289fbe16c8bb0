"""Times the benchmark's rows, and checks what each library returns."""

import os
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np

import vyre
from vyre.backends import selection
from vyre_tools.bench.peers import Peer, installed
from vyre_tools.bench.report import FROM_HOST, RESIDENT, Report, Timing
from vyre_tools.bench.row import Prepared, Row
from vyre_tools.bench.workloads import Work

_SAMPLES = 5
WARM_UP_SECONDS = 0.3
"""How long an entry warms up. A slow one stops taking samples after three times as long."""
_SMALLEST_BYTES = 64 << 10
_GLANCE = 0.1
"""The fraction of the warm-up time that each size gets in the search for a crossover."""


def run(
    rows: Iterable[Row],
    nbytes: int,
    calls: int,
    progress: Callable[[str], object],
    *,
    crossover: bool = False,
    beside: Sequence[str] = (),
    libraries: Sequence[Peer] = (),
) -> Report:
    """Times every row on seeded operands of about `nbytes` each. `beside` names more backends.

    `libraries` starts with vyre, and by default has all that are installed.
    """
    ours, *others = libraries or installed()
    timings, crossovers = list[Timing](), {}
    peers = [ours, *(replace(ours, backend=name) for name in beside), *others]
    # Where vyre runs beside NumPy, no library has anything to transfer.
    in_place = "cpu" in selection.current().limits.features
    for row in rows:
        progress(row.name)
        widened = replace(row, entries={**row.entries, **row.crossover_only})
        row = widened if in_place else row
        entrants = [peer for peer in peers if peer.name in row.entries]
        work = _with_expected(row, entrants[-1], row.work(nbytes))
        found = list[Timing]()
        for peer in entrants:
            with vyre.use(peer.backend or selection.current()):
                found += _timings(row, peer, work, calls, in_place=in_place)
        timings += sorted(found, key=lambda each: each.data != RESIDENT)
        *_, last = (peer for peer in peers if peer.name in widened.entries)
        if crossover and not last.on_device and not row.transfer:
            crossovers[row.name] = _crossover(widened, ours, last, nbytes)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    versions, backend = {peer.name: peer.version for peer in peers}, str(selection.current())
    return Report(backend, now, os.cpu_count(), nbytes, calls, versions, timings, crossovers)


def _with_expected(row: Row, last: Peer, work: Work) -> Work:
    if work.expected is not None or work.judge:
        return work
    with vyre.use("reference"), np.errstate(all="ignore"):
        result = _from_host(row, last, work)()
        return replace(work, expected=row.comparable(np.asarray(result)))


def _from_host(row: Row, peer: Peer, work: Work) -> Callable[[], Any]:
    entry = row.entries[peer.name]
    if isinstance(entry, Prepared):
        return entry.prepare(peer.module, *work.operands)
    return lambda: peer.download(entry(peer.module, *map(peer.upload, work.operands)))


def _crossover(row: Row, ours: Peer, cpu: Peer, largest: int) -> int | None:
    """Returns the operand size at which vyre overtakes the CPU, and leads at twice that size."""
    size, since = _SMALLEST_BYTES, None
    while size <= largest:
        work, brief = row.work(size), _GLANCE * WARM_UP_SECONDS
        own, rival = (_time(_from_host(row, x, work), x.wait, 1, brief)[0] for x in (ours, cpu))
        if own < rival and since:
            break
        operand = work.nbytes or max(each.nbytes for each in work.operands)
        size, since = 2 * size, operand if own < rival else None
    return since


def _timings(row: Row, peer: Peer, work: Work, calls: int, *, in_place: bool) -> Iterator[Timing]:
    entry, operands = row.entries[peer.name], work.operands
    given = sum(operand.nbytes for operand in operands)

    def timing(data: str, call: Callable[[], Any], batch: int) -> Timing:
        seconds, result = _time(call, peer.wait, batch, WARM_UP_SECONDS)
        result = entry.interpret(result) if isinstance(entry, Prepared) else result
        correct, result_bytes = _judged(row, peer, work, result)
        sizes = work.nbytes or given, given + result_bytes
        return Timing(row.name, data, peer.label, seconds, *sizes, correct)

    if row.transfer and not peer.on_device:
        return
    resident = [peer.upload(operand) for operand in operands]
    place, batch = (RESIDENT, calls * row.calls) if peer.on_device else (FROM_HOST, 1)
    if in_place:
        place, batch = RESIDENT, row.calls
    if isinstance(entry, Prepared):
        yield timing(place, entry.prepare(peer.module, *resident), batch)
    elif row.transfer == "upload":
        yield timing(FROM_HOST, partial(peer.upload, *operands), 1)
    elif row.transfer == "download":
        yield timing(FROM_HOST, partial(peer.download, *resident), 1)
    else:
        yield timing(place, partial(entry, peer.module, *resident), batch)
        if peer.on_device and not in_place:
            yield timing(FROM_HOST, _from_host(row, peer, work), 1)
    resident.clear()
    peer.release()


def _judged(row: Row, peer: Peer, work: Work, result: Any) -> tuple[bool | None, int]:
    """Returns whether a result is right, and its size in bytes."""
    if work.judge:
        arrays = [peer.download(each) for each in result]
        return work.judge(arrays), sum(each.nbytes for each in arrays)
    on_host = isinstance(result, np.ndarray | np.generic)
    host = np.asarray(result if on_host else peer.download(result))
    compared = row.comparable(host).astype(work.expected.dtype, copy=False)
    if peer.name in row.inexact:
        return np.allclose(compared, work.expected, 1e-3), host.nbytes
    return np.array_equal(compared, work.expected), host.nbytes


@np.errstate(all="ignore")
def _time(
    call: Callable[[], Any], wait: Callable[[], object], batch: int, seconds: float
) -> tuple[float, Any]:
    """Returns the median time of a call, in batches that end with one wait, and its last result."""
    result = None

    def sample() -> float:
        nonlocal result
        result, start = None, time.perf_counter()
        for _ in range(batch):
            result = call()
        wait()
        return time.perf_counter() - start

    # The first batch compiles kernels and fills memory pools. Only later ones raise a GPU's clock.
    sample()
    warmed = 0.0 if batch > 1 else seconds
    while warmed < seconds:
        warmed += sample()
    samples = [sample()]
    while len(samples) < _SAMPLES and sum(samples) < 3 * seconds:
        samples.append(sample())
    return statistics.median(samples) / batch, result
