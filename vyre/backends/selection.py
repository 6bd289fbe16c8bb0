"""Which backend runs a call."""

import logging
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache

from vyre.backends.hosted import Hosted, as_given
from vyre.backends.protocol import Backend, ResidentBackend
from vyre.errors import Unsupported, VyreError, suggest

ENTRY_POINTS = "vyre.backends"
BUILT_IN = ("wgpu", "reference")

_chosen: ContextVar[ResidentBackend | None] = ContextVar("vyre_backend", default=None)
_lock = threading.RLock()
_named: dict[tuple[str, str | None], ResidentBackend] = {}
_hosted: weakref.WeakValueDictionary[int, Hosted] = weakref.WeakValueDictionary()


def use(backend: str | Backend, adapter: str | None = None) -> AbstractContextManager[Backend]:
    """Runs the calls of a `with` block on this backend, or fails: there is no fallback.

    `backend` is "wgpu", "reference", an installed backend's name, "module:factory" or a Backend.
    `adapter` picks a wgpu adapter by its number in `vyre devices`, or by part of its description.
    The choice holds for the current thread or task. An Array stays on the backend that made it.
    """
    return _using(resolve(backend, adapter))


@contextmanager
def _using(backend: ResidentBackend) -> Iterator[Backend]:
    token = _chosen.set(backend)
    try:
        yield as_given(backend)
    finally:
        _chosen.reset(token)


def chosen() -> ResidentBackend | None:
    """The backend of the innermost `use`."""
    return _chosen.get()


def current() -> ResidentBackend:
    """The backend of the innermost `use`, else the environment's, else the best one present."""
    if backend := _chosen.get():
        return backend
    if os.environ.get("VYRE_BACKEND") or os.environ.get("VYRE_ADAPTER"):
        return resolve(os.environ.get("VYRE_BACKEND") or "wgpu")
    with _lock:
        return _best()


def resolve(backend: str | Backend, adapter: str | None = None) -> ResidentBackend:
    """The one resident form of a backend. A name is opened once."""
    if adapter is not None and backend != "wgpu":
        raise VyreError("only the wgpu backend has adapters", "leave the adapter out")
    with _lock:
        if isinstance(backend, str):
            if backend == "wgpu":
                adapter = adapter or os.environ.get("VYRE_ADAPTER") or None
            if (backend, adapter) not in _named:
                _named[backend, adapter] = resolve(_open(backend, adapter))
            return _named[backend, adapter]
        if isinstance(backend, type) or not isinstance(backend, Backend):
            problem = f"{backend!r:.80} is not a backend"
            raise VyreError(problem, "pass a name, or an object with id, version and dispatch")
        if isinstance(backend, ResidentBackend):
            return backend
        return _hosted.setdefault(id(backend), Hosted(backend))


def synchronize() -> None:
    """Waits for the work queued on the backend of `use`, or else on every one opened by name."""
    with _lock:
        wanted = [asked] if (asked := _chosen.get()) else list(_named.values())
    backends = {id(each): each for each in wanted}
    for backend in backends.values():
        backend.synchronize()


def installed() -> dict[str, Callable[[], Callable[[], Backend]]]:
    """The backends of other packages: for each name, what loads its factory."""
    from importlib.metadata import entry_points

    return {entry.name: entry.load for entry in entry_points(group=ENTRY_POINTS)}


def _open(name: str, adapter: str | None) -> Backend:
    # The built-in backends load on demand: `import vyre` pays for neither wgpu nor Jinja.
    if name == "reference":
        from vyre.backends.reference import ReferenceBackend

        return ReferenceBackend()
    if name == "wgpu":
        from vyre.backends.wgpu import open_adapter

        return open_adapter(adapter)
    from pkgutil import resolve_name

    others = installed()
    if name not in others and ":" not in name:
        raise VyreError(f"there is no backend {name!r}", suggest(name, [*BUILT_IN, *others]))
    try:
        factory: Callable[[], Backend] = resolve_name(name) if ":" in name else others[name]()
    except (ImportError, AttributeError, ValueError) as error:
        problem = f"the backend {name!r} does not load: {error}"
        raise VyreError(problem, "check its name, and install the package that has it") from error
    return factory()


@cache
def _best() -> ResidentBackend:
    try:
        backend = resolve("wgpu")
    except Unsupported:
        backend = resolve("reference")
    if "gpu" not in backend.limits.features:
        logging.getLogger("vyre").warning("vyre found no GPU and runs on %s", backend)
    return backend
