"""The CPU backend, which combines the kernels, the threads and the memory."""

import ctypes
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from vyre.backends.compiling import CompilingBackend
from vyre.backends.cpu import machine, memory, threads
from vyre.backends.cpu.kernels import Compiled
from vyre.backends.cpu.memory import Block
from vyre.backends.protocol import DispatchConfig, InHostMemory, Limits, View
from vyre.errors import VyreError
from vyre.ir import Clear, Program, Role
from vyre.ir.schedule import MAX_BUFFER_BYTES
from vyre.ir.types import Lanes

_BUFFERS = 64


class CpuBackend(CompilingBackend, InHostMemory):
    """Runs programs as machine code, on `threads` threads. Several callers may share it.

    `level` limits it to the instructions of "x86-64", "x86-64-v2", "x86-64-v3" or "x86-64-v4".
    `binding_bytes` lowers the size of a window. None of these changes a result.
    `meter` is told of the steps that the calling thread takes, and may raise to stop a launch.
    """

    id = "cpu"

    def __init__(
        self,
        *,
        threads: int | None = None,
        level: str | None = None,
        binding_bytes: int = MAX_BUFFER_BYTES,
        meter: Callable[[int], None] | None = None,
    ) -> None:
        self._machine = machine.host() if level is None else machine.at_level(level)
        floats = ("fma", "f64") if self._machine.has_fma else ()
        self.limits = Limits(binding_bytes, _BUFFERS, {"cpu", "int64", *floats})
        self._team, self._allocator = _team(threads, meter), memory.Allocator()
        self.allocate = self._allocator.allocate
        super().__init__(partial(Compiled, self._machine, self._team.size))

    def __str__(self) -> str:
        return f"cpu ({self._machine.cpu}, {self._team.size} threads)"

    def dispatch(
        self, program: Program, inputs: Sequence[bytes], config: DispatchConfig
    ) -> list[bytes]:
        """Runs a program on the inputs where they lie, and returns the bytes of its outputs."""
        views = [self.borrow(np.frombuffer(data, np.uint8)) for data in inputs]
        sizes = tuple([view.nbytes for view in views])
        schedule = self._schedule(program, sizes, tuple(config.parameters.items()))
        outputs = [View(self.allocate(nbytes), 0, nbytes) for nbytes in schedule.output_bytes]
        self.launch(program, views, outputs, config)
        return [ctypes.string_at(view.memory.address, view.nbytes) for view in outputs]

    def borrow(self, data: Lanes) -> View:
        """Returns a view of contiguous bytes on the host, for a launch to read with no copy."""
        return View(memory.borrowed(data), 0, data.nbytes)

    def _borrow(self, address: int, nbytes: int, owner: object) -> Block:
        """Returns another library's memory, which `owner` keeps alive."""
        return Block(address, nbytes, owner)

    def exposed(self, view: View) -> Lanes:
        """Returns a view's own bytes, which keep its memory alive."""
        return np.asarray(view.memory)[view.offset : view.offset + view.nbytes]

    def write(self, view: View, data: memoryview) -> None:
        """Fills a view."""
        self.exposed(view)[:] = np.frombuffer(data, np.uint8)

    def read(self, view: View, into: memoryview) -> None:
        """Copies a view's contents."""
        np.frombuffer(into, np.uint8)[:] = self.exposed(view)

    def synchronize(self) -> None:
        """Only tidies the pool, since a launch has ended by the time that it returns."""
        self._allocator.collect()

    def launch(
        self,
        program: Program,
        inputs: Sequence[View],
        outputs: Sequence[View],
        config: DispatchConfig,
    ) -> None:
        """Runs a program to its end."""
        schedule = self._schedule_for(program, inputs, outputs, config)
        places = [view.memory.address + view.offset for view in (*inputs, *outputs)]
        addresses = dict(zip(schedule.given, places, strict=True))
        blocks: list[Block] = []
        for buffer, nbytes in schedule.own:
            if buffer.role is Role.CONSTANT:
                blocks.append(memory.borrowed(np.frombuffer(buffer.data, np.uint8)))
            else:
                blocks.append(self.allocate(nbytes))
            addresses[buffer.name] = blocks[-1].address

        def raised(flag: str) -> bool:
            return any(ctypes.string_at(addresses[flag], min(schedule.sizes[flag], 4)))

        for command in schedule.fixed or schedule.commands(raised):
            if isinstance(command, Clear):
                memory.clear(addresses[command.buffer], schedule.sizes[command.buffer])
            else:
                self._team.run(command, [addresses[name] for name in command.buffers])


def _team(count: int | None, meter: Callable[[int], None] | None) -> threads.Team:
    if count is not None and not (isinstance(count, int) and 1 <= count <= threads.MAX_THREADS):
        raise VyreError(f"there cannot be {count!r:.80} threads", f"use 1 to {threads.MAX_THREADS}")
    return threads.Team(count or threads.default_count(), meter)
