"""Recording commands, submitting them in batches, and confirming that each dispatch ran."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import wgpu

from vyre.backends.protocol import View
from vyre.backends.watchdog import LONGEST_SECONDS, MODEST, UNWATCHED, Pace
from vyre.backends.wgpu import native
from vyre.backends.wgpu.pipelines import Dispatch
from vyre.codegen import wgsl
from vyre.errors import Unsupported, VyreError
from vyre.interrupts import uninterrupted, uninterruptible, wait_until

STATUS_WORDS = 2048
"""The most dispatches that may be unconfirmed at once. The next one waits for them."""

SMALL_READ = 4 << 20
_UNIFORM_ALIGNMENT = 256
_UNIFORM_BYTES = 256 * _UNIFORM_ALIGNMENT
_LEAST_ASIDE = 32 * _UNIFORM_ALIGNMENT
_LEAST_BATCH = 8 << 20
_SUBMISSION_BYTES = 1 << 30
"""About what a fast device moves in the time of a few submissions."""
_LARGEST_BLOCK = 64 << 10


class Ticket:
    """The outcome of a launch. It gets an error if the launch, or one that it reads from, fails."""

    __slots__ = ("error", "name")

    def __init__(self, name: str) -> None:
        self.name = name
        self.error: VyreError | None = None


_Launch = tuple[Ticket, Sequence[Ticket | None]]
"""A ticket, and those of the launches that it reads from."""


class _Batch(NamedTuple):
    """Work whose statuses are on their way to the host."""

    opened: list[_Launch]
    dispatched: list[Ticket]
    nbytes: int


class Queue:
    """The device's single stream of work. The caller must hold the backend's lock.

    `measure_pace` times the device. That happens once, when a batch first seems too long.
    """

    def __init__(self, device: Any, measure_pace: Callable[[], Pace]) -> None:
        usage = wgpu.BufferUsage
        self.device, self._is_software = device, native.is_software(device)
        self.uniforms = device.create_buffer(
            size=_UNIFORM_BYTES + _LARGEST_BLOCK,
            usage=usage.UNIFORM | usage.STORAGE | usage.COPY_DST,
        )
        self.status = device.create_buffer(
            size=4 * STATUS_WORDS, usage=usage.STORAGE | usage.COPY_SRC | usage.COPY_DST
        )
        self._readback = native.Mappable(device, 4 * STATUS_WORDS + SMALL_READ, upload=False)
        # wgpu takes the memory for each small write from a large block, and frees that when it is
        # empty. This buffer keeps the block alive, since allocating it again takes milliseconds.
        self._keep_alive = native.Mappable(device, _UNIFORM_ALIGNMENT, upload=True)
        self._encoder: Any = None
        self._compute: Any = None
        self._staged = bytearray()
        self._dispatched: list[Ticket] = []
        self._open: list[_Launch] = []
        self._awaited: _Batch | None = None
        self._held_bytes = self._running_bytes = 0
        self._batch_bytes = _LEAST_ASIDE
        self.pace, self._measure_pace = UNWATCHED if self._is_software else MODEST, measure_pace
        self._held_seconds = 0.0
        self._has_failed = False
        # OpenGL has one context, and a thread that waits long for it aborts the process.
        self._has_threads = device.adapter.info["backend_type"] != "OpenGL"
        self._sender = ThreadPoolExecutor(1, "vyre-wgpu")
        self._sending: Future[None] | None = None

    def ticket(self, name: str, sources: Sequence[Ticket | None]) -> Ticket:
        """Starts a launch, and returns its ticket."""
        if len(self._open) >= STATUS_WORDS:
            self.wait()
        self._open.append((ticket := Ticket(name), sources))
        return ticket

    def commands(self) -> Any:
        """Returns the command encoder, ready for a copy or a clear."""
        if self._compute is not None:
            with uninterrupted():
                self._compute, compute = None, self._compute
                compute.end()
        if self._encoder is None:
            self._encoder = self.device.create_command_encoder()
        return self._encoder

    def clear(self, buffer: Any, offset: int, nbytes: int) -> None:
        """Records the clearing of a range."""
        if nbytes:
            self.commands().clear_buffer(buffer, offset, padded(nbytes))

    def dispatch(self, command: Dispatch, bindings: Any, ticket: Ticket) -> None:
        """Records a dispatch. It goes in slices and in new batches, if this one would take long."""
        _, _, groups, work = command
        seconds = self.pace.seconds(groups, work)
        if self._held_seconds + seconds <= LONGEST_SECONDS:
            self._record(command, bindings, ticket, 0, groups, seconds)
            return
        if self.pace is MODEST:
            self.submit()
            self.pace = self._measure_pace()
        for part in self.pace.slices(groups, work):
            seconds = self.pace.seconds(len(part), work)
            if self._held_seconds + seconds > LONGEST_SECONDS:
                self.submit()
            self._record(command, bindings, ticket, part.start, part.stop, seconds)

    def _record(
        self, command: Dispatch, bindings: Any, ticket: Ticket, first: int, end: int, seconds: float
    ) -> None:
        if len(self._dispatched) == STATUS_WORDS:
            self.wait()
        elif len(self._staged) >= self._batch_bytes:
            # After a wait the device is idle, so batches start short, and then double.
            self._batch_bytes = min(2 * self._batch_bytes, _UNIFORM_BYTES)
            self.submit(aside=True)
        if self._compute is None:
            with uninterrupted():
                self._compute = self.commands().begin_compute_pass()
        offset, (pipeline, uniforms, groups, _) = len(self._staged), command
        block = wgsl.header(groups, len(self._dispatched), first, end) + uniforms
        self._staged += block + bytes(-len(block) % _UNIFORM_ALIGNMENT)
        native.record(self._compute, pipeline.handle, bindings, offset, end - first)
        self._dispatched.append(ticket)
        self._held_seconds += seconds

    def launched(self, nbytes: int) -> None:
        """Adds a launch's bytes to the current batch, and submits the batch if it is full.

        A submission costs the host as much as ten calls, but the last batch before a wait overlaps
        with nothing. Both losses are least if batches grow as the root of the work since a wait.
        """
        self._held_bytes = held = self._held_bytes + nbytes
        if held >= _LEAST_BATCH and held * held >= self._running_bytes * _SUBMISSION_BYTES:
            self.submit(aside=len(self._staged) >= _LEAST_ASIDE)

    def submit(self, *, aside: bool = False) -> None:
        """Hands everything recorded to the device, without waiting for that to run.

        Encoding a dispatch takes wgpu as long as recording it takes Python. With `aside`, another
        thread does so meanwhile, and nothing else may use the device's queue until `make_room`.
        """
        self._join()
        if self._encoder is not None:
            self.make_room()
            self._submit(aside and self._has_threads)

    def make_room(self) -> None:
        """Waits until a submission will not block, which Ctrl-C could not end. Mesa's does so."""
        self._join()
        if self._is_software:
            wait_until(lambda: native.is_idle(self.device), 0)

    def _join(self) -> None:
        if sending := self._sending:
            error, self._sending = sending.exception(), None
            if error:
                raise error

    @uninterruptible
    def _submit(self, aside: bool = False) -> None:
        batch = self.commands(), self._staged
        self._encoder, self._staged, self._held_seconds = None, bytearray(), 0.0
        self._running_bytes, self._held_bytes = self._running_bytes + self._held_bytes, 0
        if aside:
            try:
                self._sending = self._sender.submit(self._send, *batch)
            except RuntimeError:
                # The main thread has ended, or no other can start. The pool may have kept the job.
                self._has_threads = False
        if not self._sending:
            self._send(*batch)

    def _send(self, encoder: Any, staged: bytearray) -> None:
        if staged:
            self.device.queue.write_buffer(self.uniforms, 0, staged)
        self.device.queue.submit([encoder.finish()])

    def wait(self, views: Sequence[View] = (), into: memoryview | None = None) -> VyreError | None:
        """Waits for all work, records each ticket's outcome, and returns the first error.

        Views of up to SMALL_READ bytes in all are read in the same round trip, each padded to whole
        words. If Ctrl-C ends the wait, the next one takes it up.
        """
        self._join()
        earlier = self._confirm() if self._awaited else None
        self.make_room()
        self._ask(views)
        return self._confirm(into) or earlier

    @uninterruptible
    def _ask(self, views: Sequence[View]) -> None:
        staging, words = self._readback.for_device(), len(self._dispatched)
        # With no dispatch to confirm, one word is still copied, so there is work to wait for.
        self.commands().copy_buffer_to_buffer(self.status, 0, staging, 0, 4 * max(words, 1))
        self.commands().clear_buffer(self.status)
        end = 4 * STATUS_WORDS
        for memory, offset, nbytes in views:
            if size := padded(nbytes):
                self.commands().copy_buffer_to_buffer(memory.buffer, offset, staging, end, size)
                end += size
        self._submit()
        self._readback.request(end)
        self._awaited = _Batch(self._open, self._dispatched, end)
        self._dispatched, self._open, self._running_bytes = [], [], 0
        self._batch_bytes = _LEAST_ASIDE

    def _confirm(self, into: memoryview | None = None) -> VyreError | None:
        assert self._awaited
        opened, dispatched, nbytes = self._awaited
        returned = self._readback.for_host(nbytes)
        if into is not None:
            into[:] = returned[4 * STATUS_WORDS :][: len(into)].data
        statuses, first = returned[: 4 * len(dispatched)].view(np.uint32).tolist(), None
        self._has_failed |= statuses.count(wgsl.DONE) < len(statuses)
        if self._has_failed:
            for ticket, status in zip(dispatched, statuses, strict=True):
                if status != wgsl.DONE:
                    ticket.error = ticket.error or _failure(ticket.name, status)
            for ticket, sources in (*opened, *((each, ()) for each in dispatched)):
                errors = [each.error for each in (*sources, ticket) if each and each.error]
                ticket.error = errors[0] if errors else None
                first = first or ticket.error
        self._awaited = None
        return first


def padded(nbytes: int) -> int:
    """Rounds a size up to whole words, which copies and clears require."""
    return nbytes + -nbytes % 4


def _failure(name: str, status: int) -> VyreError:
    if status & wgsl.LOOP_CUT_SHORT:
        return Unsupported(
            f"the driver cut a loop of {name} short: it allows an invocation 65,535 trips in all",
            "spread the work over more invocations, or over the rounds of a repeat",
        )
    if status & wgsl.LANES_OUT_OF_ORDER:
        return Unsupported(
            f"{name} needs subgroups of consecutive invocations, and this device has changed them",
            "use another adapter, and report this one to vyre, with `vyre devices`",
        )
    return native.lost()
