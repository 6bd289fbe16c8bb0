"""Selects the backend that runs a call."""

import logging
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

from vyre.backends.adapters import Adapter, may_have_a_gpu
from vyre.backends.hosted import Hosted, as_given
from vyre.backends.protocol import Backend, Limits, ResidentBackend
from vyre.errors import Unsupported, VyreError, install, suggest
from vyre.resources import manual

ENTRY_POINTS = "vyre.backends"
WITH_ADAPTERS = ("cuda", "wgpu")
BUILT_IN = (*WITH_ADAPTERS, "cpu", "reference")

_RESIDENT_METHODS = ("allocate", "write", "read", "launch", "synchronize")

in_use: ContextVar[tuple[ResidentBackend, ...]] = ContextVar("vyre_backends", default=())
"""The backend of each `use` that is open, the innermost last."""
_lock = threading.RLock()
_named: dict[tuple[str, str | None], ResidentBackend] = {}
_hosted: weakref.WeakValueDictionary[int, Hosted] = weakref.WeakValueDictionary()


def use(backend: str | Backend, adapter: str | None = None) -> AbstractContextManager[Backend]:
    """Returns a context manager that runs the calls inside it on a backend.

    `backend` is "cuda", "wgpu", "cpu", "reference", the name of an installed backend,
    "module:factory" or a Backend. `adapter` selects a device by its number in `vyre devices`, or by
    words from its line there. The choice holds for the current thread or task, and an Array stays
    on the backend that made it. Raises VyreError if the backend cannot be opened: there is no
    fallback.
    """
    return _Using(resolve(backend, adapter))


def on(device: str | Backend | None) -> AbstractContextManager[object]:
    """Returns a context in which new Arrays go to a device, or to the usual one."""
    return nullcontext() if device is None else use(device)


class _Using:
    """The context manager of `use`. It is reentrant, and threads may share it."""

    def __init__(self, backend: ResidentBackend) -> None:
        self._backend = backend

    def __enter__(self) -> Backend:
        in_use.set((*in_use.get(), self._backend))
        return as_given(self._backend)

    def __exit__(self, *_: object) -> None:
        in_use.set(in_use.get()[:-1])


def chosen() -> ResidentBackend | None:
    """Returns the backend of the innermost `use`, if there is one."""
    return stack[-1] if (stack := in_use.get()) else None


def current() -> ResidentBackend:
    """Returns the backend of the innermost `use`, else the environment's, else the best one."""
    if backend := chosen():
        return backend
    if is_asked_for():
        return resolve(for_an_adapter())
    with _lock:
        return _best()


def is_asked_for() -> bool:
    """Returns whether `use` or the environment names a backend."""
    return bool(in_use.get()) or _in_environment()


def _in_environment() -> bool:
    return bool(os.environ.get("VYRE_BACKEND") or os.environ.get("VYRE_ADAPTER"))


def for_an_adapter() -> str:
    """Returns the name of the backend to use when only an adapter is given."""
    return os.environ.get("VYRE_BACKEND") or "wgpu"


def default_name() -> str:
    """Returns the name of the backend that runs outside any `use`, without opening a device."""
    if _in_environment():
        return for_an_adapter()
    return next(_candidates())


def _candidates() -> Iterator[str]:
    """Yields the built-in backends that may run here, best first, and looks for each in turn."""
    for name in WITH_ADAPTERS if may_have_a_gpu() else ():
        if any("gpu" in each.features for each in adapters(name)):
            yield name
    with suppress(Unsupported):
        _package("cpu").machine.host()
        yield "cpu"
    if adapters("wgpu"):
        yield "wgpu"
    yield "reference"


def available() -> Iterator[Backend]:
    """Yields the built-in backends that open here, best first."""
    for name in dict.fromkeys(_candidates()):
        with suppress(Unsupported):
            yield as_given(resolve(name))


def resolve(backend: str | Backend, adapter: str | None = None) -> ResidentBackend:
    """Returns the ResidentBackend for a backend or a name. Each name is opened only once."""
    if adapter is not None and backend not in WITH_ADAPTERS:
        raise VyreError("only the backends cuda and wgpu have adapters", "leave the adapter out")
    with _lock:
        if isinstance(backend, str):
            if backend in WITH_ADAPTERS:
                adapter = adapter or os.environ.get("VYRE_ADAPTER") or None
            if (backend, adapter) not in _named:
                _named[backend, adapter] = resolve(_open(backend, adapter))
            return _named[backend, adapter]
        _check(backend)
        if isinstance(backend, ResidentBackend):
            return backend
        return _hosted.setdefault(id(backend), Hosted(backend))


def _check(backend: object) -> None:
    if isinstance(backend, type):
        raise VyreError(f"{backend.__name__} is not a backend, but a class", "pass an instance")
    resident = hasattr(backend, "allocate") or hasattr(backend, "launch")
    members: dict[str, Any] = {"id": str, "version": str, "dispatch": Callable}
    members |= {"limits": Limits} if resident or hasattr(backend, "limits") else {}
    members |= dict.fromkeys(_RESIDENT_METHODS, Callable) if resident else {}
    for name, kind in members.items():
        if not isinstance(getattr(backend, name, None), kind):
            problem = f"{backend!r:.80} is not a backend: its {name} is not a {kind.__name__}"
            raise VyreError(
                problem, f"pass a name, or an object with what {manual('backends')} lists"
            )


def synchronize() -> None:
    """Waits for queued work to finish, and raises VyreError if any of it failed.

    Inside `use` it waits for that backend, and otherwise for every backend that was opened by name.
    """
    with _lock:
        wanted = [asked] if (asked := chosen()) else list(_named.values())
    backends = {id(each): each for each in wanted}
    for backend in backends.values():
        backend.synchronize()


def installed() -> dict[str, Callable[[], Callable[[], Backend]]]:
    """Returns the backends that other packages register: a loader of the factory for each name."""
    from importlib.metadata import entry_points

    return {entry.name: entry.load for entry in entry_points(group=ENTRY_POINTS)}


def adapters(name: str) -> Sequence[Adapter]:
    """Returns the adapters of "cuda" or "wgpu", best first."""
    try:
        found: Sequence[Adapter] = _package(name).adapters()
    except Unsupported:
        return ()
    return found


def _package(name: str) -> ModuleType:
    try:
        return import_module(f"vyre.backends.{name}")
    except ImportError as error:
        fix = install("cuda") if name == "cuda" else "install vyre again"
        raise Unsupported(f"the backend {name} does not load: {error}", fix) from error


def _open(name: str, adapter: str | None) -> Backend:
    # The built-in backends load on demand: `import vyre` pays for neither wgpu nor Jinja.
    if name == "reference":
        from vyre.backends.reference import ReferenceBackend

        return ReferenceBackend()
    if name == "cpu":
        compiled: Backend = _package(name).CpuBackend()
        return compiled
    if name in WITH_ADAPTERS:
        opened: Backend = _package(name).open_adapter(adapter)
        return opened
    from pkgutil import resolve_name

    others = installed()
    if name not in others and ":" not in name:
        raise VyreError(f"there is no backend {name!r}", suggest(name, [*BUILT_IN, *others]))
    try:
        factory: Callable[[], Backend] = resolve_name(name) if ":" in name else others[name]()
        return factory()
    except VyreError:
        raise
    except Exception as error:
        problem = f"the backend {name!r} does not load: {error!r:.300}"
        fix = "check that its package is installed, and that it is a factory with no arguments"
        raise VyreError(problem, fix) from error


@cache
def _best() -> ResidentBackend:
    for name in _candidates():
        with suppress(Unsupported):
            backend = resolve(name)
            break
    if "gpu" not in backend.limits.features:
        level = logging.INFO if name == "cpu" else logging.WARNING
        logging.getLogger("vyre").log(level, "vyre found no GPU and runs on %s", backend)
    return backend
