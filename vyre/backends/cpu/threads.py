"""Runs a dispatch on the calling thread, and on helper threads too if it lasts.

The caller starts alone, with the GIL. Kernels burn fuel as they run, and whenever the caller's is
gone it comes back to Python for a moment: the first time to release the GIL and call the helpers,
and later so that Ctrl-C can stop the job. The native side is templates/llvm/scheduler.ll.j2.
"""

import ctypes
import os
import struct
import threading
from collections.abc import Callable, Sequence
from functools import cache
from queue import SimpleQueue
from typing import Any, NamedTuple

from vyre.backends.cpu import machine
from vyre.errors import VyreError, out_of_memory
from vyre.interrupts import uninterrupted, wait_until

MAX_THREADS = 1024
_FIRST_FUEL = 1 << 17
"""Some tens of microseconds of work, which is what it costs to wake a helper."""
FUEL = 1 << 26
"""Some tens of milliseconds."""
_CLAIMS = 16
"""A thread's share comes in this many parts, so that a slow thread holds up the others little."""
_SPIN_SECONDS = 0.0005
_INTERRUPTED, _OUT_OF_MEMORY = 1, 2
_NEXT, _AT_WORK, _STOP = 4, 5, 6
_PYTHON = ("PyEval_SaveThread", "PyEval_RestoreThread", "PyObject_CallOneArg", "Py_DecRef")


def default_count() -> int:
    """Returns VYRE_THREADS, or else the number of cores that the process may use."""
    if text := os.environ.get("VYRE_THREADS"):
        if not (text.strip().isdecimal() and 1 <= int(text) <= MAX_THREADS):
            fix = f"set it to a number from 1 to {MAX_THREADS}, or unset it to use every core"
            raise VyreError(f"VYRE_THREADS is {text!r:.80}", fix)
        return int(text)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def scheduler_text(target: machine.Machine) -> str:
    """Returns the native side for a kind of CPU."""
    from vyre.codegen import templates

    return (
        templates.environment()
        .get_template("llvm/scheduler.ll.j2")
        .render(
            architecture=target.architecture,
            first_fuel=_FIRST_FUEL,
            fuel=FUEL,
            interrupted=_INTERRUPTED,
            out_of_memory=_OUT_OF_MEMORY,
        )
    )


@cache
def _scheduler() -> tuple[Any, Any, object]:
    """Returns the native `lead` and `help`, and what keeps them loaded."""
    host, address = machine.host(), ctypes.c_void_p
    image = machine.remembered(b"", host, lambda: machine.compiled(scheduler_text(host), host))
    imports = {x: ctypes.cast(getattr(ctypes.pythonapi, x), address).value or 0 for x in _PYTHON}
    library = machine.loaded(image, ["lead", "help"], imports)
    lead = ctypes.PYFUNCTYPE(None, address, ctypes.py_object, ctypes.py_object)(library["lead"])
    return lead, ctypes.CFUNCTYPE(None, address)(library["help"]), library


class Work(NamedTuple):
    """What the scheduler knows of a pass."""

    address: int
    groups: int
    threads: int
    frame_bytes: int


class Dispatch:
    """The command to run one pass. It lacks only the addresses of its buffers."""

    def __init__(
        self, work: Work, buffers: tuple[str, ...], uniforms: Sequence[int], code: object
    ) -> None:
        """`code` keeps the kernel loaded."""
        self.buffers, self._code = buffers, code
        share = max(work.groups // (work.threads * _CLAIMS), 1)
        self.header = struct.pack(
            "<7Q", work.address, work.groups, share, work.frame_bytes, 0, 0, 0
        )
        self.uniforms = struct.pack(f"<{len(uniforms)}Q", *uniforms)
        self.layout = struct.Struct(f"<{len(self.header)}s{len(buffers)}Q{len(self.uniforms)}s")
        self.job = (ctypes.c_uint64 * (self.layout.size // 8)).from_buffer_copy


class Team:
    """The helpers of one backend. Several threads may run jobs at once, and share them."""

    def __init__(self, size: int, meter: Callable[[int], None] | None = None) -> None:
        """`size` counts the caller too. `meter` hears of the fuel that the caller burns."""
        self._meter = meter
        self.size, (self._lead, self._help, _) = size, _scheduler()
        self._process: int | None = None
        self._jobs = SimpleQueue[Any]()

    def __del__(self) -> None:
        for _ in range(self.size - 1):
            self._jobs.put(None)

    def run(self, dispatch: Dispatch, addresses: list[int]) -> None:
        """Runs a dispatch to its end. Whatever it raises, no thread is still in the kernel."""
        job = dispatch.job(dispatch.layout.pack(dispatch.header, *addresses, dispatch.uniforms))
        if self._meter:
            self._meter(_FIRST_FUEL)
        try:
            self._lead(job, self._tick, job)
            if hasattr(job, "has_helpers"):
                wait_until(lambda: not job[_AT_WORK], _SPIN_SECONDS)
                # There is nothing left to claim, but its atomics make the helpers' writes visible.
                self._help(job)
        except BaseException:
            with uninterrupted():
                job[_STOP] = _INTERRUPTED
                wait_until(lambda: not job[_AT_WORK], _SPIN_SECONDS)
            raise
        if job[_STOP]:
            raise out_of_memory("the host has none left for a thread's workgroup")

    def _tick(self, job: Any) -> None:
        """Python runs its signal handlers on the way in, which is what later ticks are for."""
        if hasattr(job, "has_helpers"):
            if self._meter:
                self._meter(FUEL)
            return
        job.has_helpers = True
        groups, share = job[1:3]
        if wanted := min(self.size - 1, max(-((job[_NEXT] - groups) // share), 0)):
            self._start()
        for _ in range(wanted):
            self._jobs.put(job)

    def _start(self) -> None:
        """Starts the helpers, unless this process has them. A forked child inherits none."""
        if self._process == (process := os.getpid()):
            return
        self._process, self._jobs = process, SimpleQueue()
        for _ in range(self.size - 1):
            helper = threading.Thread(
                None, _serve, "vyre-cpu", (self._jobs, self._help), daemon=True
            )
            try:
                helper.start()
            except RuntimeError:
                # The system allows no more threads, or Python is ending. The caller does the work.
                return


def _serve(jobs: SimpleQueue[Any], help: Any) -> None:
    while (job := jobs.get()) is not None:
        help(job)
