"""nvCOMP's batched decoders through its C interface, which take the same blocks as vyre."""

import ctypes
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from vyre.errors import VyreError

_ALIGNMENT = 8
"""The most that any of its decoders asks of a chunk's address."""


class _Options(ctypes.Structure):
    """Every codec's options take 64 bytes, and all zeros are the defaults."""

    _fields_ = (("words", ctypes.c_int * 16),)


def load() -> ctypes.CDLL:
    """Loads the shared library of the package nvidia-libnvcomp."""
    import nvidia.libnvcomp

    folder = Path(nvidia.libnvcomp.__path__[0])
    return ctypes.CDLL(str(min(folder.glob("lib*/libnvcomp.so*"), default=folder)))


def decoder(
    codec: str, library: ctypes.CDLL, blocks: Any, sizes: Any, offsets: Any
) -> Callable[[], Any]:
    """Returns a function that decompresses CuPy arrays, with the codec that its names spell so.

    Only the alignment of the chunks and the tables of pointers are prepared.
    """
    import cupy

    aligned, starts = map(cupy.asarray, _aligned(blocks.get(), offsets.get()))
    count, total, needed = ctypes.c_size_t(len(sizes)), int(sizes.sum()), ctypes.c_size_t()
    largest = ctypes.c_size_t(int(sizes.max()))
    size_query = library[f"nvcompBatched{codec}DecompressGetTempSize"]
    decompress = library[f"nvcompBatched{codec}DecompressAsync"]
    _check(
        size_query(count, largest, _Options(), ctypes.byref(needed), ctypes.c_size_t(total), None)
    )
    result, spare = cupy.empty(total, "uint8"), cupy.empty(max(needed.value, 1), "uint8")
    tables = (starts + aligned.data.ptr, cupy.diff(offsets), sizes, cupy.empty_like(sizes))
    targets, statuses = sizes.cumsum() - sizes + result.data.ptr, cupy.empty(len(sizes), "int32")

    def decode() -> Any:
        # Naming the chunks here keeps them alive.
        _, spare_at, targets_at, statuses_at, *tables_at = (
            ctypes.c_void_p(each.data.ptr) for each in (aligned, spare, targets, statuses, *tables)
        )
        arguments = (*tables_at, count, spare_at, needed, targets_at, _Options(), statuses_at, None)
        _check(decompress(*arguments))
        return result

    return decode


def _aligned(blocks: Any, offsets: Any) -> tuple[Any, Any]:
    """Returns the chunks with padding after each, and where they start."""
    chunks = [np.pad(blocks[a:b], (0, (a - b) % _ALIGNMENT)) for a, b in pairwise(offsets.tolist())]
    return np.concatenate(chunks), np.cumsum([0, *map(len, chunks[:-1])])


def _check(status: int) -> None:
    if status:
        raise VyreError(f"nvCOMP fails with status {status}", "install nvidia-libnvcomp 6")
