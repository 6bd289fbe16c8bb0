"""What the LZ4 and zstd containers have in common: frames in a row, some of them to be skipped."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from vyre.errors import DataError, VyreError
from vyre.runtime.values import Operand, flat_bytes, host_value

MAX_SIZE = 1 << 30
"""What a file may expand to unless the caller allows more."""

_SKIPPABLE = range(0x184D2A50, 0x184D2A60)


@dataclass
class Frame:
    """A frame's blocks as an op takes them, and what the frame says of their contents."""

    start: int
    block_limit: int
    size: int | None = None
    checksum: int | None = None
    linked: bool = False
    blocks: list[bytes | memoryview] = field(default_factory=list)
    block_starts: list[int] = field(default_factory=list)


class Reader:
    """Goes through a file of one format."""

    def __init__(self, data: Operand, format: str, max_size: int) -> None:
        array = host_value(data, f"the {format} data").array
        if array.dtype not in (np.uint8, np.int8):
            raise VyreError(f"the {format} data holds {array.dtype}", "pass bytes")
        if not isinstance(max_size, int | np.integer) or max_size < 0:
            raise VyreError(f"max_size cannot be {max_size!r:.80}", "pass a number of bytes")
        self.data, self.at = flat_bytes(array).data, 0
        self.format, self.max_size = format, int(max_size)

    def damaged(self, problem: str, at: int) -> DataError:
        """The error for a file that breaks its format."""
        fix = f"check that this is a whole, undamaged {self.format} file"
        return DataError(f"the {self.format} data {problem}, at offset {at}", fix, at)

    def take(self, count: int) -> memoryview:
        """The next bytes."""
        if count > len(self.data) - self.at:
            raise self.damaged("ends early", len(self.data))
        self.at += count
        return self.data[self.at - count : self.at]

    def number(self, size: int) -> int:
        """The next little-endian integer."""
        return int.from_bytes(self.take(size), "little")

    def magics(self) -> Iterator[int]:
        """The magic number of each frame that is not skippable. The caller reads the frame."""
        while True:
            if (magic := self.number(4)) in _SKIPPABLE:
                self.take(self.number(4))
            else:
                yield magic
            if self.at == len(self.data):
                return

    def check_total(self, size: int) -> None:
        """Refuses to go on if the contents take at least this much, and that is too much."""
        if size > self.max_size:
            problem = f"the {self.format} data expands to {size:,} bytes or more"
            raise VyreError(
                f"{problem}, and max_size is {self.max_size:,}", "raise max_size if you trust it"
            )

    def check_sizes(
        self, frames: Sequence[Frame], sizes: NDArray[np.int64]
    ) -> list[NDArray[np.int64]]:
        """Holds the sizes of all blocks to what their frames allow, and gives them by frame."""
        self.check_total(int(sizes.sum()))
        by_frame = np.split(sizes, np.cumsum([len(frame.blocks) for frame in frames], dtype=int))[
            :-1
        ]
        for frame, own in zip(frames, by_frame, strict=True):
            if (large := own > frame.block_limit).any():
                raise self.damaged(
                    "has a block that is too large", frame.block_starts[large.argmax()]
                )
            if frame.size not in (None, int(own.sum())):
                raise self.damaged("has a frame of another size than it states", frame.start)
        return by_frame

    def verify(
        self,
        frames: Sequence[Frame],
        sizes: Sequence[NDArray[np.int64]],
        contents: bytes,
        checksum: Callable[[memoryview], int],
    ) -> bytes:
        """The contents, if each frame's part has the checksum that it states."""
        rest = memoryview(contents)
        for frame, own in zip(frames, sizes, strict=True):
            part, rest = rest[: own.sum()], rest[own.sum() :]
            if frame.checksum is not None and checksum(part) != frame.checksum:
                raise self.damaged("has a frame whose contents fail their checksum", frame.start)
        return contents


def batch(blocks: Sequence[bytes | memoryview]) -> tuple[bytes, NDArray[np.int64]]:
    """Blocks as data and offsets."""
    return b"".join(blocks), np.cumsum([0, *map(len, blocks)], dtype=np.int64)
