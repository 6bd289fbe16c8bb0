"""Runs a backend in a child process with a deadline, so that a crash or a hang can be reported."""

import os
import pickle
import platform
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple, TypeVar

import vyre
from vyre.backends.adapters import Adapter
from vyre.backends.hosted import described, dispatched
from vyre.backends.schedules import output_sizes
from vyre.errors import Unsupported, VyreError
from vyre.ir import Program
from vyre.runtime.transfers import download
from vyre_conform.errors import BackendFailure

T = TypeVar("T")
BackendSource = str | Callable[[], vyre.Backend]
"""A backend's name, "module:factory", or a factory that another process can import."""

_OPENING_SECONDS = 120.0
_ONE_IN, _dispatches = 4, count(1)
"""Users' calls reach a resident backend through `launch`, so only a few cases take `dispatch`."""
_OFFSET, _GARBAGE = 256, b"\xa5"
# A program is dispatched many times, and takes longer to copy, hash and compare than to run.
_pickled, _unpickled = lru_cache(256)(pickle.dumps), lru_cache(256)(pickle.loads)


class BackendInfo(NamedTuple):
    """A backend, and what it runs on."""

    id: str
    version: str
    adapter: str | None
    driver: str | None
    place: str
    """The host and the adapter's UUID or number on it, which distinguish identical adapters."""


class Isolated:
    """A Backend that forwards to a child process, and starts a new one after a crash or a hang."""

    def __init__(
        self,
        source: BackendSource,
        adapter: str | None,
        ops: Sequence[vyre.OpSpec],
        deadline: float,
    ) -> None:
        self._setup = pickle.dumps((_importable(source), adapter, ops))
        self.deadline = deadline
        self.crashes: list[str] = []
        self._child: subprocess.Popen[bytes] | None = None
        self._talker = ThreadPoolExecutor(1)
        self.about: BackendInfo = self._start()
        self.id, self.version = self.about.id, self.about.version
        self.limits = self.run(_limits)

    def dispatch(
        self, program: Program, inputs: Sequence[bytes], config: vyre.DispatchConfig
    ) -> list[bytes]:
        """Runs the backend's `dispatch` in the child."""
        return self.run(_dispatch, _pickled(program), inputs, config)

    def run(self, task: Callable[..., T], *args: object, patience: float = 1) -> T:
        """Returns `task(backend, ops, *args)`, run in the child with that backend as the current
        one.
        """
        if self._child is None:
            self._start()
        try:
            result: T = self._exchange(pickle.dumps((task, args)), self.deadline * patience)
        except BackendFailure as crash:
            self.crashes.append(crash.problem)
            raise
        return result

    def close(self) -> None:
        """Ends the child."""
        if child := self._child:
            self._child = None
            child.kill()
            with suppress(BrokenPipeError), child:
                pass

    def _start(self) -> Any:
        self._child = subprocess.Popen(
            [
                sys.executable,
                "-c",
                f"from {__name__} import serve; serve()",
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        try:
            return self._exchange(self._setup, _OPENING_SECONDS)
        except VyreError:
            self.close()
            raise

    def _exchange(self, request: bytes, seconds: float) -> Any:
        child = self._child
        assert child is not None

        def talk() -> Any:
            assert child.stdin
            assert child.stdout
            child.stdin.write(request)
            child.stdin.flush()
            return pickle.load(child.stdout)

        try:
            reply = self._talker.submit(talk).result(seconds)
        except TimeoutError:
            self.close()
            raise BackendFailure(
                f"the backend hangs: no answer in {seconds:g} s", "correct the backend"
            ) from None
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            self.close()
            raise BackendFailure(
                f"the backend crashes with status {child.returncode}", "correct the backend"
            ) from None
        if isinstance(reply, VyreError):
            raise reply
        return reply


def _importable(source: BackendSource) -> BackendSource:
    """Returns the source, or raises if a child could not import it, as from `__main__`."""
    with suppress(pickle.PicklingError, AttributeError, TypeError):
        factory = callable(source) and getattr(source, "__module__", None) != "__main__"
        if isinstance(source, str) or (factory and pickle.dumps(source)):
            return source
    problem = f"another process cannot import and call {source!r:.80}"
    raise VyreError(problem, "pass a name, or a class or function of a module")


def _limits(backend: vyre.Backend, _: object) -> vyre.Limits:
    return getattr(backend, "limits", vyre.Limits())


def _dispatch(
    backend: vyre.Backend,
    _: object,
    pickled: bytes,
    inputs: Sequence[bytes],
    config: vyre.DispatchConfig,
) -> list[bytes]:
    return by_either_path(backend, _unpickled(pickled), inputs, config)


def by_either_path(
    backend: vyre.Backend, program: Program, inputs: Sequence[bytes], config: vyre.DispatchConfig
) -> list[bytes]:
    """Returns a program's outputs, usually through `launch` if the backend has it."""
    sizes = output_sizes(program, inputs, config)
    if isinstance(backend, vyre.ResidentBackend) and next(_dispatches) % _ONE_IN:
        return _launched(backend, program, inputs, config, sizes)
    return dispatched(backend, program, inputs, config, sizes)


def _launched(
    backend: vyre.ResidentBackend,
    program: Program,
    inputs: Sequence[bytes],
    config: vyre.DispatchConfig,
    sizes: Sequence[int],
) -> list[bytes]:
    """Launches as the runtime may: on views at an offset, and on outputs that hold garbage."""

    def holding(data: bytes) -> vyre.View:
        offset = _OFFSET if 0 < len(data) <= backend.limits.binding_bytes - _OFFSET else 0
        memory = backend.allocate(offset + len(data))
        if whole := _GARBAGE * offset + data:
            backend.write(vyre.View(memory, 0, len(whole)), memoryview(whole))
        return vyre.View(memory, offset, len(data))

    outputs = [holding(_GARBAGE * size) for size in sizes]
    backend.launch(program, [holding(bytes(data)) for data in inputs], outputs, config)
    return [download(backend, [view]).tobytes() for view in outputs]


def _about(backend: vyre.Backend) -> BackendInfo:
    if not isinstance(found := getattr(backend, "adapter", None), Adapter):
        return BackendInfo(backend.id, backend.version, None, None, f"{platform.node()}#0")
    place = f"{platform.node()}#{found.uuid or found.number}"
    return BackendInfo(backend.id, backend.version, str(found), found.driver, place)


def serve() -> None:
    """The child's main loop. What the backend prints goes to standard error, apart from replies."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def reply(value: object) -> None:
        pickle.dump(value, replies)
        replies.flush()

    try:
        source, adapter, ops = pickle.load(sys.stdin.buffer)
        using = vyre.use(source if isinstance(source, str) else source(), adapter)
    except Exception as error:
        unopened = VyreError(
            f"the backend does not open: {error!r}", "check its name and its imports"
        )
        reply(error if isinstance(error, VyreError) else unopened)
        return
    with using as backend:
        reply(_about(backend))
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            task, args = pickle.load(sys.stdin.buffer)
            try:
                reply(task(backend, ops, *args))
            except Unsupported as error:
                reply(error)
            except VyreError as error:
                reply(BackendFailure(error.problem, error.fix))
            except Exception as error:
                reply(
                    BackendFailure(f"the backend raises {described(error)}", "correct the backend")
                )
