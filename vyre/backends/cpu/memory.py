"""The host memory that kernels read and write."""

import ctypes
import threading
from functools import cache
from typing import Any

import numpy as np

from vyre.backends.pool import Pool
from vyre.errors import out_of_memory
from vyre.ir.types import Lanes

_SMALL = 16 << 10
_LARGEST_POOLED = 256 << 20
_IDLE_BYTES = 4 * _LARGEST_POOLED
_CACHE_LINE = 64
_CLEARED_AT_ONCE = 16 << 20


class Block:
    """Bytes at an address, which `owner` keeps alive."""

    __slots__ = ("address", "owner", "size")

    def __init__(self, address: int, size: int, owner: object) -> None:
        self.address, self.size, self.owner = address, size, owner

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "typestr": "|u1",
            "shape": (self.size,),
            "data": (self.address, False),
        }


def borrowed(data: Lanes) -> Block:
    """Returns a contiguous NumPy array's own memory."""
    return Block(data.__array_interface__["data"][0], data.nbytes, data)


def clear(address: int, nbytes: int) -> None:
    """Sets bytes to zero, in parts between which Ctrl-C can stop it."""
    for start in range(0, nbytes, _CLEARED_AT_ONCE):
        ctypes.memset(address + start, 0, min(nbytes - start, _CLEARED_AT_ONCE))


@cache
def _words(count: int) -> Any:
    return ctypes.c_uint64 * count


def _aligned(nbytes: int) -> Block | None:
    """NumPy asks the system for huge pages."""
    try:
        whole = borrowed(np.empty(nbytes + _CACHE_LINE, np.uint8))
    except MemoryError:
        return None
    return Block(whole.address + -whole.address % _CACHE_LINE, nbytes, whole.owner)


class Allocator:
    """Reuses large blocks, since touching fresh pages takes longer than most kernels do."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._pool = Pool(_aligned, _LARGEST_POOLED, _IDLE_BYTES)

    def allocate(self, nbytes: int) -> Block:
        """Returns uninitialised memory. Raises VyreError if there is none."""
        if nbytes <= _SMALL:
            owner = _words(nbytes + 63 >> 6 << 3)()
            return Block(ctypes.addressof(owner), nbytes, owner)
        if nbytes > _LARGEST_POOLED:
            if block := _aligned(nbytes):
                return block
            raise out_of_memory(f"the host refused {nbytes:,} bytes")
        with self._lock:
            loan = self._pool.take(nbytes)
        return Block(loan.buffer.address, nbytes, loan)

    def collect(self) -> None:
        """Takes back the blocks that are no longer used, and frees them if they are too many."""
        with self._lock:
            self._pool.collect()
