"""Times the sweep's tasks on each library, and checks their results against one another."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

import vyre
from vyre.backends import selection
from vyre_tools.bench.peers import Peer, installed
from vyre_tools.bench.sweep.summary import Outcome
from vyre_tools.bench.sweep.tasks import Task

SAMPLE_SECONDS = 0.02
_SAMPLES = 3
_LONG_CALL = 0.2
"""A call of so many seconds is timed once."""
_FIRST_CALL = """
import time, numpy as np, vyre
with vyre.use({backend!r}):
    x = vyre.asarray(np.ones((300, 300), np.float32))
    (x + x).numpy()
    start = time.perf_counter()
    [each.numpy() for each in [{calls}]]
    print(time.perf_counter() - start)
"""
FIRST_CALLS = (
    "x * x",
    "x.sum(1)",
    "x @ x",
    "vyre.exp(x)",
    "vyre.ops.tensor.softmax(x)",
    "vyre.sort(x[0])",
)


def libraries(beside: Sequence[str]) -> tuple[list[Peer], list[Peer]]:
    """Returns vyre on each backend, and PyTorch and CuPy, or with neither on a GPU, NumPy."""
    ours, *others = installed()
    backends = [replace(ours, module=vyre, backend=x) for x in (selection.current().id, *beside)]
    rivals = [each for each in others if each.name in ("PyTorch", "CuPy")]
    return backends, rivals or [each for each in others if each.name == "NumPy"]


def run(
    tasks: Iterable[Task],
    backends: Sequence[Peer],
    rivals: Sequence[Peer],
    progress: Callable[[str], object],
) -> list[Outcome]:
    """Returns the outcome of each task that a rival has."""
    outcomes = []
    for task in tasks:
        if not (entrants := [each for each in rivals if each.name in task.entries]):
            continue
        progress(f"{task.kind}, {task.label}")
        operands, ours, theirs, results = task.operands(), {}, {}, []
        for k, peer in enumerate(backends):
            with vyre.use(str(peer.backend) if k else selection.current()):
                ours[str(peer.backend)], result = _timed(task, peer, operands)
            results.append(result)
        digests = {_digest(each) for each in results}
        del results[1:]
        for peer in entrants:
            theirs[peer.name], result = _timed(task, peer, operands)
            peer.release()
            results.append(result)
        agrees = any(_are_close(results[0], each, task.tolerance) for each in results[1:])
        elements = sum(each.size for each in (*operands, *results[0]))
        work = max(task.terms, elements)
        outcomes.append(Outcome(*task[:3], work, ours, theirs, sorted(digests), agrees))
    return outcomes


def _timed(task: Task, peer: Peer, operands: Sequence[Any]) -> tuple[float, list[NDArray[Any]]]:
    """Returns the median time of a call, in samples that end with one wait, and its results."""
    call = task.entries[peer.name](peer.module, *map(peer.upload, operands))

    def sample(count: int) -> tuple[float, Any]:
        start = time.perf_counter()
        for _ in range(count - 1):
            call()
        result = call()
        peer.wait()
        return (time.perf_counter() - start) / count, result

    # The first call compiles kernels, and those after it raise a GPU's clock.
    sample(1)
    seconds, result = sample(1)
    if seconds < _LONG_CALL:
        times: list[float] = []
        while len(times) < _SAMPLES:
            # A sample that is too short is mostly its wait, and serves only to size the next.
            count = max(round(SAMPLE_SECONDS / seconds), 2)
            seconds = sample(count)[0]
            times = [*times, seconds] if seconds * count >= 0.7 * SAMPLE_SECONDS else []
        seconds, result = statistics.median(times), call()
    results = [peer.download(each) for each in (result if isinstance(result, tuple) else [result])]
    return seconds, results


def _digest(arrays: Sequence[NDArray[Any]]) -> str:
    digest = xxhash.xxh3_64()
    for each in arrays:
        digest.update(np.ascontiguousarray(each).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _are_close(
    ours: Sequence[NDArray[Any]], theirs: Sequence[NDArray[Any]], tolerance: float
) -> bool:
    def is_close(a: NDArray[Any], b: NDArray[Any]) -> bool:
        if a.shape != b.shape or a.dtype.kind != "f":
            return np.array_equal(a, b)
        return bool(np.abs(a - b).max() <= tolerance * np.abs(a).max())

    return all(map(is_close, ours, theirs))


def first_calls(backend: str) -> dict[str, float]:
    """Returns the seconds of each of some first calls, in a process that finds them on the disk."""

    def seconds(*calls: str) -> float:
        script = _FIRST_CALL.format(backend=backend, calls=", ".join(calls))
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
        return float(done.stdout)

    seconds(*FIRST_CALLS)
    return {call: seconds(call) for call in FIRST_CALLS}
