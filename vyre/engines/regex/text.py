"""The data that an engine searches. It is in memory, on a backend or in a file, and is loaded in
windows.
"""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from vyre import ops
from vyre.array import Array
from vyre.backends.protocol import InHostMemory, ResidentBackend
from vyre.calls.calling import backend_of
from vyre.calls.host_values import flat_bytes, host_value
from vyre.calls.resident import adopted
from vyre.errors import VyreError
from vyre.ir import Type
from vyre.plan.graph import Meta
from vyre.plan.launches import ALIGNMENT
from vyre.runtime.storage import Storage

Positions = NDArray[np.int64]

STRIDE = 4096
"""The most bytes that a run of an NFA advances in one launch."""
MARGIN = STRIDE + ALIGNMENT
"""The bytes that are loaded on each side of a window: one stride, and context for assertions."""
MEMORY_WINDOW = 256 << 20
FILE_WINDOW = 32 << 20


class Source(Protocol):
    """Bytes that are read when they are sliced, such as a file's."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> bytes: ...

    def __array__(self) -> NDArray[np.uint8]: ...


class Text:
    """Data and its records. Positions count from the start of the data."""

    def __init__(
        self,
        data: Storage | NDArray[np.uint8] | Source,
        offsets: object = None,
        backend: ResidentBackend | None = None,
    ) -> None:
        self._data = data
        self.size = data.nbytes if isinstance(data, Storage) else len(data)
        self.backend = backend or backend_of([data])
        self.offsets = np.array([0, self.size]) if offsets is None else _checked(offsets, self.size)
        room = (self.backend.limits.binding_bytes - 2 * MARGIN) // STRIDE * STRIDE
        wanted = (
            room
            if isinstance(data, Storage)
            else MEMORY_WINDOW
            if isinstance(data, np.ndarray)
            else FILE_WINDOW
        )
        self.window = max(min(wanted, room), STRIDE)
        self._loaded: dict[int, Storage] = {}

    @classmethod
    def of(cls, data: object, offsets: object = None) -> "Text":
        """Returns the Text of anything that an op on bytes accepts."""
        if isinstance(data, memoryview):
            data = data.cast("B") if data.c_contiguous and data.nbytes else data.tobytes()
        data = adopted(data)
        given = data if isinstance(data, Array) else host_value(data, "the data").array
        if given.dtype not in (np.uint8, np.int8):
            raise VyreError(f"the data holds {given.dtype}", "pass bytes, or array.view(np.uint8)")
        if not isinstance(given, Array):
            return cls(flat_bytes(given), offsets)
        storage = given._contents()
        storage.settle()
        return cls(storage, offsets)

    def windows(self) -> Iterator[tuple[int, int]]:
        """Yields the start and the stop of each window that holds part of a record."""
        first, last = int(self.offsets[0]), int(self.offsets[-1])
        for start in range(first - first % self.window, last if first < last else 0, self.window):
            yield start, min(start + self.window, last)

    def around(self, position: int) -> tuple[int, int]:
        """Returns the range that is loaded for the window that holds a position."""
        start = position - position % self.window
        return max(start - MARGIN, 0), min(start + self.window + MARGIN, self.size)

    def resident(self, position: int, start: int, stop: int) -> Array:
        """Returns a range of a position's window as an Array. The last two windows stay
        uploaded.
        """
        low, high = self.around(position)
        if (number := position // self.window) not in self._loaded:
            self._loaded = dict([*self._loaded.items()][-1:])
            self._loaded[number] = self._load(low, high)
        return Array(Meta(Type.U8, (stop - start,)), self._loaded[number][start - low : stop - low])

    def _load(self, start: int, stop: int) -> Storage:
        if isinstance(self._data, Storage):
            return self._data[start:stop]
        if isinstance(self.backend, InHostMemory):
            return Storage(self.backend, [self.backend.borrow(self.read(start, stop))])
        return Storage.of(self.backend, self.read(start, stop))

    def read(self, start: int, stop: int) -> NDArray[np.uint8]:
        """Returns a range of the data on the host."""
        part = self._data[start:stop]
        return part.read() if isinstance(part, Storage) else np.frombuffer(part, np.uint8)

    def bytes_at(self, positions: Positions) -> NDArray[np.uint8]:
        """Returns the bytes at positions that are at most a window and a margin apart."""
        low, high = int(positions.min()) // ALIGNMENT * ALIGNMENT, int(positions.max()) + 1
        if not isinstance(self._data, Storage):
            return self.read(low, high)[positions - low]
        part = Array(Meta(Type.U8, (high - low,)), self._data[low:high])
        return ops.collection.gather(part, (positions - low).astype(np.uint32)).numpy()

    def entropies(self) -> NDArray[np.uint32]:
        """Returns each record's entropy, in thousandths of a bit for each byte."""
        data = self._data
        whole = (
            Array(Meta(Type.U8, (self.size,)), data)
            if isinstance(data, Storage)
            else np.asarray(data)
        )
        return np.asarray(ops.hash.entropy(whole, offsets=self.offsets))

    def records_at(self, positions: Positions) -> tuple[Positions, Positions]:
        """Returns the start and the stop of each position's record, which are equal if it has
        none.
        """
        after = np.searchsorted(self.offsets, positions, "right")
        return self.offsets.take(after - 1, mode="clip"), self.offsets.take(after, mode="clip")


def _checked(offsets: object, size: int) -> Positions:
    given = host_value(offsets, "offsets").converted(Type.I64, "offsets")
    if given.ndim != 1 or (given < np.append(0, given[:-1])).any() or (given > size).any():
        problem = "the offsets decrease, or lie outside the data"
        raise VyreError(problem, "pass n + 1 rising offsets from 0 to the data's length")
    return given if len(given) else np.zeros(1, np.int64)
