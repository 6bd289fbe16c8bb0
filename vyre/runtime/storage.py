"""Where an array's bytes are: on a backend, in pieces of up to a binding."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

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

    They reach from an array's lowest element in memory to its highest.
    """

    def __init__(
        self,
        backend: ResidentBackend,
        pieces: Sequence[View],
        checks: tuple[Check, ...] = (),
        strided: Strided | None = None,
    ) -> None:
        self.backend = backend
        self.checks = checks
        self.strided = strided
        self.pieces = pieces
        """At least one view. Those of a slice may start anywhere."""
        self.only = first = pieces[0]
        """Its first piece, from the offset before it at which a launch can bind it."""
        self.placement: Placement | None = None
        """How it lies in memory, or None for one aligned and contiguous piece."""
        if strided or first[1] % ALIGNMENT or len(pieces) > 1:
            sizes = tuple([(offset % ALIGNMENT, nbytes) for _, offset, nbytes in pieces])
            self.only, self.placement = aligned(first), Placement(sizes, strided and strided[0])

    @classmethod
    def of(cls, backend: ResidentBackend, data: Lanes) -> "Storage":
        """Returns a copy of flat bytes on the host."""
        limit = backend.limits.binding_bytes
        starts = range(0, max(len(data), 1), limit)
        return cls(backend, [upload(backend, data[at : at + limit]) for at in starts])

    @property
    def nbytes(self) -> int:
        """How many bytes there are."""
        return total_bytes(self.pieces)

    def __getitem__(self, part: slice) -> "Storage":
        start, stop, _ = part.indices(self.nbytes)
        return Storage(self.backend, sliced(self.pieces, start, stop), self.checks)

    def renewed(self) -> "Storage":
        """Returns another Storage of the same bytes, for what knows an array by its Storage."""
        return Storage(self.backend, self.pieces, self.checks, self.strided)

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


class Unmeasured(Storage):
    """Bytes whose length the data decide. Asking where they are waits for `measure`."""

    def __init__(
        self,
        backend: ResidentBackend,
        measure: Callable[[], Storage],
        checks: tuple[Check, ...],
    ) -> None:
        self.backend, self.checks, self.strided = backend, checks, None
        self._measure: Callable[[], Storage] | None = measure

    def __getattr__(self, name: str) -> Any:
        if name in ("pieces", "only", "placement") and (measure := self._measure):
            # It becomes what was measured, in one step, so that no thread sees a part of that.
            vars(self).update(vars(measure()), _measure=None)
            object.__setattr__(self, "__class__", Storage)
        return object.__getattribute__(self, name)


Data = Storage | Lanes
"""An operand's bytes. Those on the host are uploaded a window at a time."""
