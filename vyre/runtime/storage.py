"""Where an array's bytes are: on a backend, in pieces of up to a binding, or still on the host."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from vyre.backends.protocol import ResidentBackend, View
from vyre.errors import DataError, VyreError
from vyre.ir import Program, reports
from vyre.ir.types import Lanes
from vyre.runtime.observing import current_observer

ALIGNMENT = 256
"""Backends bind and read views that start at a multiple of this."""
_MAX_PENDING_CHECKS = 64


def read_view(backend: ResidentBackend, view: View) -> bytes:
    """Waits for a small view, and gives its contents."""
    contents = bytearray(view.nbytes)
    backend.read(view, memoryview(contents))
    return bytes(contents)


@dataclass(frozen=True)
class Origin:
    """Where a launch's inputs start within those of the whole call."""

    elements: Mapping[str, int] = field(default_factory=dict)
    record: int | None = None


class Check:
    """The words in which a launch reports bad input. They are read when a result is."""

    def __init__(
        self, backend: ResidentBackend, program: Program, views: Mapping[str, View], origin: Origin
    ) -> None:
        self._views = {name: views[name] for name in reports.OF_FAILURES if name in views}
        self._backend, self._program, self._origin = backend, program, origin
        self._error: DataError | None = None

    @property
    def passed(self) -> bool:
        """Whether it is known already that nothing was reported."""
        return not self._views and self._error is None

    def error(self) -> DataError | None:
        """Waits for the launch, and gives the failure at the least position."""
        if views := self._views:
            self._error, self._views = self._read(views), {}
        return self._error

    def _read(self, views: Mapping[str, View]) -> DataError | None:
        words = read_view(self._backend, views[reports.FAILURES])
        if not (found := reports.first_failure(self._program, words)):
            return None
        failure, offset = found
        origin, record = self._origin, None
        if failure.record:
            record = None if origin.record is None else origin.record + offset
            offsets = Storage(self._backend, [views[reports.FAILURE_OFFSETS]])
            offset = int(offsets[8 * offset : 8 * offset + 8].read().view(np.int64)[0])
        else:
            offset += origin.elements.get(failure.of or next(iter(origin.elements), ""), 0)
        within = "" if record is None else f" of {failure.record} {record}"
        problem = reports.describe(failure, offset) + within
        if failure.of and reports.FAILURE_VALUES in views:
            values = np.frombuffer(
                read_view(self._backend, views[reports.FAILURE_VALUES]), np.int64
            )
            value = int(values[self._program.failures.index(failure)])
            type = self._program.buffer[failure.of].type
            problem = problem.replace(reports.VALUE, str(type.wrap(value)))
        return DataError(problem, failure.fix, offset, record)


def pending(checks: Iterable[Check]) -> tuple[Check, ...]:
    """The checks that a result inherits. A long chain is settled, so that it stays short."""
    kept = tuple([check for check in dict.fromkeys(checks) if not check.passed])
    if len(kept) <= _MAX_PENDING_CHECKS:
        return kept
    return tuple(check for check in kept if check.error())[:1]


class Storage:
    """Bytes on a backend, which never change. A slice shares them.

    Where the data decide the length, `pieces` is a function that waits to find it out.
    """

    def __init__(
        self,
        backend: ResidentBackend,
        pieces: Sequence[View] | Callable[[], Sequence[View]],
        checks: tuple[Check, ...] = (),
    ) -> None:
        self.backend, self._pieces, self.checks = backend, pieces, checks

    @classmethod
    def of(cls, backend: ResidentBackend, data: Lanes) -> "Storage":
        """A copy of flat host bytes."""
        pieces, stride = [], backend.limits.binding_bytes
        for start in range(0, max(len(data), 1), stride):
            piece = data[start : start + stride]
            pieces.append(View(backend.allocate(len(piece)), 0, len(piece)))
            if len(piece):
                backend.write(pieces[-1], piece.data)
        return cls(backend, pieces)

    @property
    def pieces(self) -> Sequence[View]:
        """At least one view. Those of a slice may start anywhere."""
        if callable(pieces := self._pieces):
            self._pieces = pieces = pieces()
        return pieces

    @cached_property
    def nbytes(self) -> int:
        """How many bytes there are."""
        return sum(piece.nbytes for piece in self.pieces)

    def __getitem__(self, part: slice) -> "Storage":
        start, stop, _ = part.indices(self.nbytes)
        kept = []
        for piece in self.pieces:
            first, last = max(start, 0), min(stop, piece.nbytes)
            if first < last:
                kept.append(View(piece.memory, piece.offset + first, last - first))
            start, stop = start - piece.nbytes, stop - piece.nbytes
        return Storage(self.backend, kept or [View(self.pieces[0].memory, 0, 0)], self.checks)

    def settle(self) -> None:
        """Waits, and raises the error of whatever the bytes depend on."""
        for check in self.checks:
            if error := check.error():
                raise error.with_traceback(None)

    def read(self) -> Lanes:
        """Waits, and gives the bytes or that error."""
        if observer := current_observer.get():
            observer.read(self)
        self.settle()
        data, start = np.empty(self.nbytes, np.uint8), 0
        for piece in self.pieces:
            into = data[start : start + piece.nbytes]
            if skipped := piece.offset % ALIGNMENT:
                into[:] = np.frombuffer(read_view(self.backend, aligned(piece)), np.uint8)[skipped:]
            else:
                self.backend.read(piece, into.data)
            start += piece.nbytes
        return data


@contextmanager
def blaming_data(operands: Iterable[object]) -> Iterator[None]:
    """Shapes that do not fit may come from bad data, whose own error then says more."""
    try:
        yield
    except VyreError:
        for operand in operands:
            if isinstance(operand, Storage):
                operand.settle()
        raise


def aligned(view: View) -> View:
    """The view, extended backwards to where a backend can bind it."""
    skipped = view.offset % ALIGNMENT
    return View(view.memory, view.offset - skipped, view.nbytes + skipped)


Data = Storage | Lanes
"""An operand's bytes. Those on the host are uploaded a window at a time."""
