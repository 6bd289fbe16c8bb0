"""Spreading work over a Dask cluster. Dask schedules it, and redoes what a lost worker had."""

import math
import os
import pickle
import pkgutil
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, Generic, TypeVar

from vyre._version import __version__
from vyre.backends import selection
from vyre.errors import VyreError, install

S = TypeVar("S")
R = TypeVar("R")

Opener = Callable[[int], AbstractContextManager[S]]
"""Makes what a worker keeps between its tasks, given which of its host's workers that is."""

PATIENCE = 60
"""Seconds to wait for a scheduler, or for one to have any worker."""

_lock = threading.Lock()
_sessions: dict[str, tuple[Any, ExitStack]] = {}


class Gone(VyreError):
    """The workers that alone could run a task have left."""


def own_adapter(backend: object, rank: int) -> str | None:
    """A host's workers take turns at its best adapters, unless a worker's environment names one."""
    if backend not in selection.WITH_ADAPTERS or os.environ.get("VYRE_ADAPTER"):
        return None
    found = selection.adapters(str(backend))
    alike = [each for each in found if (each.kind, each.api) == (found[0].kind, found[0].api)]
    return str(alike[rank % len(alike)].number) if alike else None


class Cluster(Generic[S]):
    """Runs tasks on sessions, of which each worker has one. A worker runs one task at a time."""

    def __init__(self, client: Any, opener: Opener[S]) -> None:
        self._client, self._token = client, uuid.uuid4().hex
        # As a task's result, and unlike scattered data, this outlives the worker that holds it.
        self._setup = client.submit(bytes, pickle.dumps(opener), pure=False)

    def map(
        self,
        task: Callable[..., R],
        calls: Iterable[tuple[Any, ...]],
        *,
        ahead: float = math.inf,
        among: Collection[str] | None = None,
    ) -> Iterator[tuple[str, R]]:
        """Each `task(session, *call)` in order, with the address of the worker that ran it.

        About `ahead` are submitted for each worker, and only `among` those workers.
        """
        # Tasks whose keys share a name wait at the scheduler, and not behind a busy worker's.
        name, workers, pending = f"vyre-{uuid.uuid4().hex}", among and [*among], deque[Any]()
        for k, call in enumerate(calls):
            args = (__version__, self._token, self._setup, pickle.dumps((task, call)))
            options = {"key": (name, k), "priority": -k, "workers": workers}
            pending.append(self._client.submit(_run, *args, **options))
            if len(pending) > ahead and len(pending) > ahead * len(self._client.nthreads()):
                yield self._result(pending.popleft(), among)
        while pending:
            yield self._result(pending.popleft(), among)

    def _result(self, future: Any, among: Collection[str] | None) -> Any:
        from distributed import KilledWorker

        staffed = time.monotonic()
        try:
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(timeout=1)
                    break
                if among and not (self._client.nthreads().keys() & {*among}):
                    raise Gone("the workers of an adapter have left", "start them again")
                staffed = time.monotonic() if self._client.nthreads() else staffed
                if time.monotonic() - staffed > PATIENCE:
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
    """`scheduler` is an address, or a `distributed.Client`, which is left open."""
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
                client = Client(scheduler, timeout=PATIENCE / 6, set_as_default=False)
                stack.callback(client.close)
            client.wait_for_workers(1, timeout=PATIENCE)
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
        raise VyreError(f"a worker has vyre {__version__}, not {version}", "install one everywhere")
    worker = get_worker()
    with _lock:
        if token not in _sessions:
            with ExitStack() as stack:
                rank = stack.enter_context(_rank(Path(worker.local_directory).parent))
                _sessions[token] = stack.enter_context(pickle.loads(setup)(rank)), stack.pop_all()
        task, call = pickle.loads(packed)
        return worker.address, task(_sessions[token][0], *call)


@contextmanager
def _rank(folder: Path) -> Iterator[int]:
    """The least that no living worker of this host holds, whenever this one has joined."""
    import locket

    with ExitStack() as stack:
        for rank in count():
            with suppress(locket.LockError):
                stack.enter_context(locket.lock_file(str(folder / f"vyre-{rank}.lock"), timeout=0))
                break
        yield rank


def _close(token: str) -> None:
    def close() -> None:
        with _lock:
            if token in _sessions:
                _sessions.pop(token)[1].close()

    # A task may still be running, and the worker's event loop must not wait for it.
    threading.Thread(target=close, daemon=True).start()
