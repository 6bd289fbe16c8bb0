"""What the formats share: a sequence of frames, a limit on their size, and where they are read."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vyre.backends import selection
from vyre.calls.host_values import Operand, flat_bytes, host_value
from vyre.errors import DataError, Unsupported, VyreError

MAX_SIZE = 1 << 30
"""The default limit on a file's decompressed size."""

_SKIPPABLE = range(0x184D2A50, 0x184D2A60)
_STREAMS_FOR_A_GPU = 256


class OverMaxSize(VyreError):
    """The decompressed contents would be larger than `max_size`."""


def fastest(sizes: Sequence[int] | NDArray[np.int64]) -> AbstractContextManager[object]:
    """Returns the context in which to decompress independent streams of about these sizes.

    A GPU takes far longer than a CPU's core over one stream, and gains only by running many at
    once. A backend that the user has named is always kept.
    """
    is_spread = np.sum(sizes) > _STREAMS_FOR_A_GPU * np.max(sizes, initial=0)
    if not (is_spread or selection.is_asked_for()):
        with suppress(Unsupported):
            return selection.use("cpu")
    return nullcontext()


@dataclass(slots=True)
class Frame:
    """A frame's header fields, and the range `first` to `last` of the file's blocks that it
    holds.
    """

    start: int
    block_limit: int
    size: int | None = None
    checksum: int | None = None
    linked: bool = False
    names_dictionary: bool = False
    first: int = 0
    last: int = 0


class Reader:
    """Parses a file from start to end, and collects its blocks."""

    def __init__(self, data: Operand, format: str, max_size: int) -> None:
        if isinstance(data, str):
            raise VyreError(f"the {format} data is a str", "pass Path(name).read_bytes()")
        given = host_value(data, f"the {format} data").array
        if given.dtype not in (np.uint8, np.int8):
            raise VyreError(f"the {format} data holds {given.dtype}", "pass bytes")
        if not isinstance(max_size, int | np.integer) or max_size < 0:
            raise VyreError(f"max_size cannot be {max_size!r:.80}", "pass a number of bytes")
        self.data, self.at = flat_bytes(given).data, 0
        self.format, self.max_size = format, int(max_size)
        self.block_starts, self._ends, self._blocks = array("q"), array("q", [0]), bytearray()

    def add(self, frame: Frame, start: int, block: bytes | memoryview) -> None:
        """Adds a frame's next block, in the form that the op takes. `start` is its offset in the
        file.
        """
        frame.first = frame.first if frame.last else len(self.block_starts)
        self.block_starts.append(start)
        self._blocks += block
        self._ends.append(len(self._blocks))
        frame.last = len(self.block_starts)

    def batch(
        self, first: int = 0, last: int | None = None
    ) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """Returns a range of the blocks as data and offsets."""
        ends = np.frombuffer(self._ends, np.int64)[first : None if last is None else last + 1]
        return np.frombuffer(self._blocks, np.uint8)[ends[0] : ends[-1]], ends - ends[0]

    def damaged(self, problem: str, at: int) -> DataError:
        """Returns the error for a file that violates its format."""
        fix = f"check that this is a whole, undamaged {self.format} file"
        return DataError(f"the {self.format} data {problem}, at offset {at}", fix, at)

    def take(self, count: int) -> memoryview:
        """Reads the next `count` bytes."""
        if count > len(self.data) - self.at:
            raise self.damaged("ends early", len(self.data))
        self.at += count
        return self.data[self.at - count : self.at]

    def number(self, size: int) -> int:
        """Reads the next little-endian integer."""
        return int.from_bytes(self.take(size), "little")

    def magics(self) -> Iterator[int]:
        """Yields the magic number of each frame that is not skippable. The caller reads the
        frame.
        """
        while True:
            if (magic := self.number(4)) in _SKIPPABLE:
                self.take(self.number(4))
            else:
                yield magic
            if self.at == len(self.data):
                return

    def check_total(self, size: int) -> None:
        """Raises OverMaxSize if `size`, a lower bound on the contents, is over the limit."""
        if size > self.max_size:
            problem = f"the {self.format} data expands to {size:,} bytes or more"
            raise OverMaxSize(
                f"{problem}, and max_size is {self.max_size:,}", "raise max_size if you trust it"
            )

    def check_sizes(self, frames: Sequence[Frame], sizes: NDArray[np.int64]) -> None:
        """Raises unless the blocks' decompressed sizes agree with their frames' headers."""
        self.check_total(int(sizes.sum()))
        for frame in frames:
            own = sizes[frame.first : frame.last]
            if (large := own > frame.block_limit).any():
                raise self.damaged(
                    "has a block that is too large",
                    self.block_starts[frame.first + int(large.argmax())],
                )
            if frame.size not in (None, int(own.sum())):
                raise self.damaged("has a frame of another size than it states", frame.start)

    def verify(
        self,
        frames: Sequence[Frame],
        sizes: NDArray[np.int64],
        contents: bytes,
        checksum: Callable[[memoryview], int],
    ) -> bytes:
        """Returns the contents, or raises if a frame's part of them fails its checksum."""
        starts = np.cumsum(np.append(0, sizes))
        for frame in frames:
            part = memoryview(contents)[starts[frame.first] : starts[frame.last]]
            if frame.checksum is not None and checksum(part) != frame.checksum:
                raise self.damaged("has a frame whose contents fail their checksum", frame.start)
        return contents
