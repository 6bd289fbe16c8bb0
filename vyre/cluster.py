"""Runs work on a Dask cluster. Dask schedules the tasks, and reruns those of a lost worker."""

import math
import os
import pickle
import pkgutil
import threading
import time
import uuid
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from vyre._version import __version__
from vyre.backends import selection
from vyre.errors import VyreError, install

S = TypeVar("S")
R = TypeVar("R")


class Rank(NamedTuple):
    """A worker's number among those of its host, and among those that CUDA shows the same GPUs."""

    on_host: int
    on_cuda: int


FIRST = Rank(0, 0)
Opener = Callable[[Rank], AbstractContextManager[S]]
"""Opens the session that a worker keeps between tasks, given the worker's rank."""

TIMEOUT = 60
"""The seconds to wait for a cluster to have a worker. Connecting may take a sixth as long."""

_lock = threading.Lock()
_sessions: dict[str, tuple[Any, ExitStack]] = {}


class Gone(VyreError):
    """All the workers that could run a task have left the cluster."""

    def __init__(self, workers: Collection[str]) -> None:
        super().__init__("the workers of an adapter have left", "start them again")
        self.workers = workers


def own_adapter(backend: object, rank: Rank) -> str | None:
    """Returns the adapter for a worker: a host's best adapters are assigned round-robin by rank.

    A worker with its own CUDA_VISIBLE_DEVICES, as dask-cuda gives it, gets the first GPU of those.
    Returns None if the backend has no adapters, or if VYRE_ADAPTER names one.
    """
    if backend not in selection.WITH_ADAPTERS or os.environ.get("VYRE_ADAPTER"):
        return None
    found = selection.adapters(str(backend))
    alike = [each for each in found if (each.kind, each.api) == (found[0].kind, found[0].api)]
    turn = rank.on_cuda if backend == "cuda" else rank.on_host
    return str(alike[turn % len(alike)].number) if alike else None


class Cluster(Generic[S]):
    """Runs tasks on workers. Each worker keeps one session, and runs one task at a time."""

    def __init__(self, client: Any, opener: Opener[S]) -> None:
        self._client, self._token = client, uuid.uuid4().hex
        # Dask recomputes a task's result if its worker is lost, which it cannot for scattered data.
        self._setup = client.submit(bytes, pickle.dumps(opener), pure=False)

    def map(
        self,
        task: Callable[..., R],
        calls: Iterable[tuple[Any, ...]],
        *,
        ahead: float = math.inf,
        among: Sequence[Collection[str]] = (),
    ) -> Iterator[tuple[str, R]]:
        """Yields the worker's address and the result of each `task(session, *call)`, in order.

        About `ahead` tasks are in flight for each worker. `among` has, for each call, the workers
        that may run it.
        """
        # Tasks whose keys share a name wait at the scheduler, and not behind a busy worker's.
        name, pending = f"vyre-{uuid.uuid4().hex}", deque[Any]()
        for k, call in enumerate(calls):
            args = (__version__, self._token, self._setup, pickle.dumps((task, call)))
            workers = among[k] if among else ()
            options = {"key": (name, k), "priority": -k, "workers": [*workers] or None}
            pending.append((self._client.submit(_run, *args, **options), workers))
            if len(pending) > ahead and len(pending) > ahead * len(self._client.nthreads()):
                yield self._result(*pending.popleft())
        while pending:
            yield self._result(*pending.popleft())

    def _result(self, future: Any, among: Collection[str]) -> Any:
        from distributed import KilledWorker

        staffed = time.monotonic()
        try:
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(timeout=1)
                    break
                if among and not (self._client.nthreads().keys() & {*among}):
                    raise Gone(among)
                staffed = time.monotonic() if self._client.nthreads() else staffed
                if time.monotonic() - staffed > TIMEOUT:
                    raise VyreError("the cluster has lost all its workers", "start some")
            return future.result()
        except (KilledWorker, CancelledError, OSError) as error:
            problem = f"the cluster could not finish a task: {error!r:.200}"
            raise VyreError(problem, "see the logs of its scheduler and workers") from error

    def close(self) -> None:
        """Ends the workers' sessions."""
        with suppress(OSError, CancelledError):
            self._client.run(_close, self._token, on_error="ignore")


@contextmanager
def connected(scheduler: object, opener: Opener[S]) -> Iterator[Cluster[S]]:
    """Connects to a cluster. `scheduler` is an address, or a `distributed.Client` to leave open."""
    try:
        from distributed import Client
        from distributed.comm import get_address_host_port
    except ImportError:
        raise VyreError("a scheduler needs Dask", install("dask")) from None
    if not (isinstance(scheduler, str) or getattr(scheduler, "status", None) == "running"):
        problem = f"the scheduler cannot be {scheduler!r:.80}"
        raise VyreError(problem, "pass an address such as tcp://host:8786, or an open Client")
    with ExitStack() as stack:
        try:
            client: Any = scheduler
            if isinstance(scheduler, str):
                get_address_host_port(scheduler)
                client = Client(scheduler, timeout=TIMEOUT / 6, set_as_default=False)
                stack.callback(client.close)
            client.wait_for_workers(1, timeout=TIMEOUT)
            client.run(pkgutil.resolve_name, "vyre:__version__")
        except (OSError, ValueError, TypeError, ImportError) as error:
            problem = f"the cluster at {scheduler} cannot be used: {str(error).rstrip('.')}"
            fix = "check the address, and that it has workers on which vyre is installed"
            raise VyreError(problem, fix) from error
        cluster = Cluster(client, opener)
        stack.callback(cluster.close)
        yield cluster


def _run(version: str, token: str, setup: bytes, packed: bytes) -> tuple[str, Any]:
    from distributed import get_worker

    if version != __version__:
        raise VyreError(f"a worker has vyre {__version__}, not {version}", "install one version")
    worker = get_worker()
    with _lock:
        if token not in _sessions:
            with ExitStack() as stack:
                rank = stack.enter_context(_rank(Path(worker.local_directory).parent))
                _sessions[token] = stack.enter_context(pickle.loads(setup)(rank)), stack.pop_all()
        task, call = pickle.loads(packed)
        return worker.address, task(_sessions[token][0], *call)


@contextmanager
def _rank(folder: Path) -> Iterator[Rank]:
    """Holds a worker's rank, by files in a folder that the workers of its host share."""
    visible = zlib.crc32(os.fsencode(os.environ.get("CUDA_VISIBLE_DEVICES", "")))
    with _lowest(folder / "vyre") as on_host, _lowest(folder / f"vyre-cuda-{visible:x}") as on_cuda:
        yield Rank(on_host, on_cuda)


@contextmanager
def _lowest(prefix: Path) -> Iterator[int]:
    """Locks the lowest number that no living worker holds under this prefix."""
    import locket

    with ExitStack() as stack:
        for number in count():
            with suppress(locket.LockError):
                stack.enter_context(locket.lock_file(f"{prefix}-{number}.lock", timeout=0))
                break
        yield number


def _close(token: str) -> None:
    def close() -> None:
        with _lock:
            if token in _sessions:
                _sessions.pop(token)[1].close()

    # A task may still be running, and the worker's event loop must not wait for it.
    threading.Thread(target=close, daemon=True).start()
