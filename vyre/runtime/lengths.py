"""Results whose length the data decide. It is read only once something needs it."""

from collections.abc import Sequence
from functools import lru_cache, partial

from vyre.backends.device import DeviceBackend
from vyre.backends.protocol import ResidentBackend, View
from vyre.backends.recording import Script
from vyre.plan.builder import Resolver, joining
from vyre.plan.launches import ALIGNMENT, Buffer, Counted, Region, whole
from vyre.plan.trimming import trimmed
from vyre.runtime.checks import Check, first_error
from vyre.runtime.scripts import launch_alone, script_of
from vyre.runtime.storage import Storage, Unmeasured


class Lengths:
    """What one launch reports of its results. They share it, so that it is read once."""

    def __init__(
        self, backend: ResidentBackend, resolve: Resolver, report: View, words: bytes | None = None
    ) -> None:
        """`words` are the contents of the report, if they have been read already."""
        self._backend, self._resolve, self._report, self._words = backend, resolve, report, words

    def result(
        self, counted: Counted, size: int, room: Sequence[View], checks: tuple[Check, ...]
    ) -> Storage:
        """Returns a result whose elements, of `size` bytes each, lie at the start of `room`."""
        return Unmeasured(
            self._backend, partial(self._measured, counted, size, room, checks), checks
        )

    def _measured(
        self, counted: Counted, size: int, room: Sequence[View], checks: tuple[Check, ...]
    ) -> Storage:
        if self._words is None:
            self._backend.read(self._report, memoryview(words := bytearray(self._report.nbytes)))
            self._words = bytes(words)
        error = partial(first_error, checks)
        pieces = trimmed(counted, self._words, size, room, error, self._moved)
        return Storage(self._backend, pieces, checks)

    def _moved(self, piece: View) -> View:
        """Copies the start of a sparse buffer to one of its own, of up to twice its length."""
        views, nbytes = [piece], piece.nbytes
        if isinstance(self._backend, DeviceBackend):
            # With a power of two, a few recordings serve all lengths.
            rounded = 1 << (max(nbytes, ALIGNMENT) - 1).bit_length()
            self._backend.play(_copying(self._resolve, rounded), views)
        else:
            launch_alone(self._backend, _copying(self._resolve, nbytes), views)
        return View(views[1].memory, 0, nbytes)


@lru_cache(256)
def _copying(resolve: Resolver, nbytes: int) -> Script:
    source = Buffer(nbytes)
    launch = joining(resolve, whole(source), Region(source, 0, 0))
    return script_of([launch], (), (source,), launch.outputs)
