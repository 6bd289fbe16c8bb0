"""Systematic changes to a short string of bytes, and numbers as a parser may meet them."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

_LONGEST_RUN = 24
_COPIES = (2, 3, 17, 33, 65, 129, 257)
_TILED_BYTES = 4000
_ORDERS: tuple[Literal["little", "big"], ...] = ("little", "big")


def limits(constants: Sequence[int]) -> list[int]:
    """Returns some of a kernel's constants, and the numbers around each integer type's limits."""
    powers = (1 << bits for bits in (7, 8, 15, 16, 31, 32, 63, 64))
    edges = (each + step for each in powers for step in (-1, 0, 1))
    return [*dict.fromkeys((*edges, *(each for each in constants[:60] if each >= 0)))]


def encoded(numbers: Sequence[int]) -> Iterator[bytes]:
    """Yields each number in each size and byte order that holds it."""
    for number in numbers:
        sizes = (size for size in (2, 4, 8) if number >> 8 * size == 0)
        yield from (number.to_bytes(size, order) for size in sizes for order in _ORDERS)


def edits(data: bytes, numbers: Sequence[int], values: int = 256) -> Iterator[bytes]:
    """Yields the data stretched, with other numerals, and with each byte in turn changed.

    A byte is dropped, repeated, made the end, and given each of the `values`.
    """
    for count in (*_COPIES, _TILED_BYTES // max(len(data), 1)):
        yield data * count
        yield b"".join(bytes([each]) * count for each in data)
    for digits in re.finditer(rb"[0-9]+", data):
        numerals = (form % each for each in numbers for form in (b"%d", b"%x"))
        yield from (data[: digits.start()] + each + data[digits.end() :] for each in numerals)
    for place in range(len(data)):
        before, here, after = data[:place], data[place : place + 1], data[place + 1 :]
        yield before
        yield from (before + here * count + after for count in range(_LONGEST_RUN))
        yield from (before + bytes([each]) + after for each in range(values))
