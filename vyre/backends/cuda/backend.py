"""The CUDA backend, which combines the kernels, the staging buffers and the fences."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import accumulate

import numpy as np
from cuda.bindings import driver as cu

from vyre.backends.adapters import choose
from vyre.backends.cuda import disposal, memory
from vyre.backends.cuda.driver import (
    STREAM,
    Context,
    DriverError,
    adapters,
    checked,
    target_of,
    wait_for,
)
from vyre.backends.cuda.kernels import Compiled
from vyre.backends.cuda.memory import ALIGNMENT, Block, Fences, Unpooled, address_of
from vyre.backends.cuda.player import Player
from vyre.backends.cuda.transfer import Staging
from vyre.backends.device import DeviceBackend, guarded
from vyre.backends.protocol import Limits, View
from vyre.backends.recording import Recording
from vyre.backends.schedules import Schedule
from vyre.errors import Unsupported, VyreError, out_of_memory
from vyre.ir import Clear

_BUFFERS = 64


class CudaBackend(DeviceBackend):
    """Runs programs on one NVIDIA GPU. Threads may share it.

    `adapter` is a number or words from `vyre devices`. `binding_bytes` lowers the size of a window,
    which changes no result.
    """

    id = "cuda"
    _DRIVER_ERROR = DriverError

    def __init__(self, adapter: str | None = None, *, binding_bytes: int | None = None) -> None:
        found = choose(adapters(), adapter)
        try:
            self._context = context = Context(found.handle)
            self._fences = Fences(context)
        except DriverError as error:
            raise Unsupported(f"{found} does not open: {error}", "pick another adapter") from error
        limits = Limits(binding_bytes or found.binding_bytes, _BUFFERS, found.features)
        super().__init__(found, limits, partial(Compiled, context, str(target_of(found.handle))))
        self._staging = Staging(context)

    def _write(self, view: View, data: memoryview) -> None:
        with self._context:
            self._staging.upload(address_of(view), np.frombuffer(data, np.uint8))

    def _read(self, view: View, into: memoryview) -> None:
        self._pool.collect()
        with self._context:
            self._staging.download(address_of(view), np.frombuffer(into, np.uint8))
        self._release()

    @guarded
    def synchronize(self) -> None:
        """Waits for everything that was launched, and raises if any of it failed."""
        with self._context:
            wait_for(cu.cuStreamQuery, STREAM)
        self._release()
        self._pool.collect()

    def _run(self, schedule: Schedule, views: dict[str, View]) -> None:
        # A write in place must follow what another library did with an array that it has dropped.
        self._release()
        with self._context:
            for command in schedule.fixed or self._commands(schedule, views, self._peeked):
                if isinstance(command, Clear):
                    view = views[command.buffer]
                    checked(cu.cuMemsetD8Async(address_of(view), 0, view.nbytes, STREAM))
                else:
                    kernel, uniforms, groups = command
                    kernel.launch([address_of(views[x]) for x in kernel.buffers], uniforms, groups)

    def _player(self, recording: Recording, fixed: Sequence[View]) -> Player:
        return Player(self._context, recording, fixed)

    def _peeked(self, views: Sequence[View]) -> bytes:
        parts = [np.empty(each.nbytes, np.uint8) for each in views]
        for view, part in zip(views, parts, strict=True):
            self._staging.download(address_of(view), part)
        return b"".join(each.tobytes() for each in parts)

    def _create(self, size: int) -> Block | None:
        self._release()
        return memory.create(self._context, size)

    def _release(self) -> None:
        disposal.flush(self._context)

    def _lost(self, error: Exception) -> VyreError:
        if "OUT_OF_MEMORY" in str(error):
            return out_of_memory(f"{self.adapter} or its host has none left")
        return VyreError(f"{self.adapter} reports {error}, and may be lost", "restart the process")

    @guarded
    def _borrow(self, address: int, nbytes: int, owner: object) -> Unpooled:
        """Returns another library's memory, which `owner` keeps alive."""
        self._release()
        return Unpooled(self._fences.borrowed(address, nbytes, owner))

    @guarded
    def _lend(self, pieces: Sequence[View], stream: int | None, *, copy: bool) -> Block:
        """Returns views as one block for a consumer's stream. Unless copied, they must adjoin."""
        self._fences.require_uncaptured(stream)
        self._release()
        first, (*starts, nbytes) = pieces[0], accumulate((x.nbytes for x in pieces), initial=0)
        if copy:
            first = View(Unpooled(self._pool.create(nbytes + ALIGNMENT)), 0, nbytes)
            with self._context:
                for at, each in zip(starts, pieces, strict=True):
                    target = address_of(first) + at
                    checked(cu.cuMemcpyDtoDAsync(target, address_of(each), each.nbytes, STREAM))
        return self._fences.lent(first._replace(nbytes=nbytes), stream)


def open_adapter(adapter: str | None) -> CudaBackend:
    """Returns the process's shared backend for an adapter, given by number or by words."""
    return _shared(choose(adapters(), adapter).number)


@cache
def _shared(number: int) -> CudaBackend:
    return CudaBackend(str(number))
