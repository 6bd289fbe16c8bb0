"""Where an array's bytes are: on a backend, in pieces of up to a binding."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from vyre.backends.protocol import InHostMemory, ResidentBackend, View
from vyre.ir.types import Lanes
from vyre.plan.builder import Resolver
from vyre.plan.launches import ALIGNMENT, Placement, Strides
from vyre.plan.pieces import aligned, sliced, total_bytes
from vyre.runtime.checks import Check, require_passed
from vyre.runtime.transfers import download, upload


class Strided(NamedTuple):
    """The strides of a view that is not contiguous, and where to find the ops that can copy it."""

    strides: Strides
    resolve: Resolver


class Storage:
    """Bytes on a backend. A slice shares them, and only a write to their Array changes them.

    They reach from an array's lowest element in memory to its highest. Where the data decide the
    length, `pieces` is a function that waits to find it out.
    """

    def __init__(
        self,
        backend: ResidentBackend,
        pieces: Sequence[View] | Callable[[], Sequence[View]],
        checks: tuple[Check, ...] = (),
        strided: Strided | None = None,
    ) -> None:
        self.backend, self._pieces, self.checks, self.strided = backend, pieces, checks, strided
        if not (strided or callable(pieces) or len(pieces) > 1 or pieces[0][1] % ALIGNMENT):
            self.only, self.placement = pieces[0], None

    @classmethod
    def of(cls, backend: ResidentBackend, data: Lanes) -> "Storage":
        """Returns a copy of flat bytes on the host."""
        limit = backend.limits.binding_bytes
        starts = range(0, max(len(data), 1), limit)
        return cls(backend, [upload(backend, data[at : at + limit]) for at in starts])

    @property
    def pieces(self) -> Sequence[View]:
        """At least one view. Those of a slice may start anywhere."""
        if callable(pieces := self._pieces):
            self._pieces = pieces = pieces()
        return pieces

    @cached_property
    def only(self) -> View:
        """Its first piece, from the offset before it at which a launch can bind it."""
        return aligned(self.pieces[0])

    @cached_property
    def placement(self) -> Placement | None:
        """How it lies in memory, or None for one aligned and contiguous piece."""
        sizes = tuple([(piece.offset % ALIGNMENT, piece.nbytes) for piece in self.pieces])
        if self.strided:
            return Placement(sizes, self.strided.strides)
        return Placement(sizes) if len(sizes) > 1 or sizes[0][0] else None

    @cached_property
    def nbytes(self) -> int:
        """How many bytes there are."""
        return total_bytes(self.pieces)

    def __getitem__(self, part: slice) -> "Storage":
        start, stop, _ = part.indices(self.nbytes)
        return Storage(self.backend, sliced(self.pieces, start, stop), self.checks)

    def settle(self) -> None:
        """Waits, and raises the error of whatever the bytes depend on."""
        require_passed(self.checks)

    def read(self) -> Lanes:
        """Waits, and returns the bytes or raises that error."""
        self.settle()
        return download(self.backend, self.pieces)

    def given_up(self) -> Lanes:
        """Returns what `read` does, if possible with no copy. The caller must be the only owner."""
        if not isinstance(self.backend, InHostMemory) or len(self.pieces) > 1:
            return self.read()
        self.settle()
        return self.backend.exposed(self.pieces[0])


Data = Storage | Lanes
"""An operand's bytes. Those on the host are uploaded a window at a time."""
