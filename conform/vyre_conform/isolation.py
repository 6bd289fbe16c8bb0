"""A backend in a child process with a deadline, so that a crash or a hang is a finding."""

import os
import pickle
import platform
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import vyre
from vyre.errors import Unsupported, VyreError
from vyre.ir import Program
from vyre_conform.cases import output_sizes

T = TypeVar("T")
BackendSource = str | Callable[[], vyre.Backend]
"""A backend's name, "module:factory", or a factory that another process can import."""

_OPENING_SECONDS = 120.0
# A program is dispatched many times, and takes longer to copy, hash and compare than to run.
_pickled, _unpickled = lru_cache(256)(pickle.dumps), lru_cache(256)(pickle.loads)


class About(NamedTuple):
    """A backend, and what it runs on."""

    id: str
    version: str
    adapter: str | None
    driver: str | None
    place: str
    """Its host and its number there, which tell it from others of its kind."""


class Died(VyreError):
    """The backend crashed, hung, or raised an error that is not Unsupported."""


class Isolated:
    """A Backend that forwards to the child, and starts another after a death."""

    def __init__(
        self,
        source: BackendSource,
        adapter: str | None,
        ops: Sequence[vyre.OpSpec],
        deadline: float,
    ) -> None:
        try:
            self._setup = pickle.dumps((source, adapter, ops))
        except (pickle.PicklingError, AttributeError, TypeError):
            problem = f"another process cannot import {source!r:.80}"
            raise VyreError(problem, "pass a name, or a class or function of a module") from None
        self.deadline = deadline
        self.deaths: list[str] = []
        self._child: subprocess.Popen[bytes] | None = None
        self._talker = ThreadPoolExecutor(1)
        self.about: About = self._start()
        self.id, self.version = self.about.id, self.about.version

    def dispatch(
        self, program: Program, inputs: Sequence[bytes], config: vyre.DispatchConfig
    ) -> list[bytes]:
        """The child's `dispatch`."""
        return self.run(_dispatch, _pickled(program), inputs, config)

    def run(self, task: Callable[..., T], *args: object, patience: float = 1) -> T:
        """`task(backend, ops, *args)` in the child, with that backend as the current one."""
        if self._child is None:
            self._start()
        try:
            result: T = self._exchange(pickle.dumps((task, args)), self.deadline * patience)
        except Died as death:
            self.deaths.append(death.problem)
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
            [sys.executable, "-c", "from vyre_conform.isolation import serve; serve()"],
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
            raise Died(
                f"the backend hangs: no answer in {seconds:g} s", "correct the backend"
            ) from None
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            self.close()
            raise Died(
                f"the backend crashes with status {child.returncode}", "correct the backend"
            ) from None
        if isinstance(reply, VyreError):
            raise reply
        return reply


def _dispatch(
    backend: vyre.Backend,
    _: object,
    pickled: bytes,
    inputs: Sequence[bytes],
    config: vyre.DispatchConfig,
) -> list[bytes]:
    program = _unpickled(pickled)
    outputs = [bytes(output) for output in backend.dispatch(program, inputs, config)]
    declared = output_sizes(program, inputs, config)
    if (sizes := [len(output) for output in outputs]) != declared:
        raise ValueError(f"outputs of {sizes} bytes, where the program has {declared}")
    return outputs


def serve() -> None:
    """The child. Whatever the backend prints goes to standard error, clear of the replies."""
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
        found = getattr(backend, "adapter", None)
        device = found and str(found), getattr(found, "driver", None)
        place = f"{platform.node()}#{getattr(found, 'number', 0)}"
        reply(About(str(backend.id), str(backend.version), *device, place))
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            task, args = pickle.load(sys.stdin.buffer)
            try:
                reply(task(backend, ops, *args))
            except Unsupported as error:
                reply(error)
            except Exception as error:
                reply(Died(f"the backend raises {error!r:.300}", "correct the backend"))
