"""Where an array's bytes are: on a backend, a binding at a time, or still on the host."""

from collections.abc import Iterable, Sequence

import numpy as np

from vyre.backends.protocol import ResidentBackend, View
from vyre.errors import DataError
from vyre.ir import Failure, Type
from vyre.ir.types import Lanes

_MAX_PENDING_CHECKS = 64


class Check:
    """The words in which a launch reports bad input. They are read when a result is."""

    def __init__(
        self, backend: ResidentBackend, view: View, failures: Sequence[Failure], start: int
    ) -> None:
        self._pending: tuple[ResidentBackend, View] | None = (backend, view)
        self._failures, self._start = failures, start
        self._error: DataError | None = None

    @property
    def passed(self) -> bool:
        """Whether it is known already that nothing was reported."""
        return self._pending is None and self._error is None

    def error(self) -> DataError | None:
        """Waits for the launch, and gives the failure at the least position."""
        if pending := self._pending:
            backend, view = pending
            words = np.empty(len(self._failures), np.uint32)
            backend.read(view, words.view(np.uint8).data)
            if words.any():
                failure = self._failures[int(words.argmax())]
                offset = self._start + Type.U32.max - int(words.max())
                problem = f"{failure.problem}, at offset {offset}"
                self._error = DataError(problem, failure.fix, offset)
            self._pending = None
        return self._error


def pending(checks: Iterable[Check]) -> tuple[Check, ...]:
    """The checks that a result inherits. A long chain is settled, so that it stays short."""
    kept = tuple(check for check in dict.fromkeys(checks) if not check.passed)
    if len(kept) <= _MAX_PENDING_CHECKS:
        return kept
    return tuple(check for check in kept if check.error())[:1]


class Storage:
    """Bytes on a backend, in chunks of one binding. Once filled, they never change."""

    def __init__(self, backend: ResidentBackend, nbytes: int) -> None:
        self.backend, self.nbytes = backend, nbytes
        self.checks: tuple[Check, ...] = ()
        self._chunk = chunk = backend.limits.binding_bytes
        sizes = [min(chunk, nbytes - start) for start in range(0, max(nbytes, 1), chunk)]
        self._chunks = [backend.allocate(size) for size in sizes]

    @classmethod
    def of(cls, backend: ResidentBackend, data: Lanes) -> "Storage":
        """A copy of flat host bytes."""
        storage = cls(backend, len(data))
        for start in range(0, len(data), storage._chunk):
            piece = data[start : start + storage._chunk]
            backend.write(storage.view(start, len(piece)), piece.data)
        return storage

    def view(self, start: int, nbytes: int) -> View:
        """A range that lies within one chunk."""
        chunk, offset = divmod(start, self._chunk)
        return View(self._chunks[chunk], offset, nbytes)

    def read(self) -> Lanes:
        """Waits, and gives the bytes or the error of whatever they depend on."""
        for check in self.checks:
            if error := check.error():
                raise error.with_traceback(None)
        data = np.empty(self.nbytes, np.uint8)
        for start in range(0, max(self.nbytes, 1), self._chunk):
            piece = data[start : start + self._chunk]
            self.backend.read(self.view(start, len(piece)), piece.data)
        return data


Data = Storage | Lanes
"""An operand's bytes. Those on the host are uploaded a window at a time."""


def window(backend: ResidentBackend, data: Data, start: int, nbytes: int) -> View:
    """A range of an operand on the backend."""
    if isinstance(data, Storage):
        return data.view(start, nbytes)
    return Storage.of(backend, data[start : start + nbytes]).view(0, nbytes)
