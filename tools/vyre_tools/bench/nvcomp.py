"""nvCOMP's batched LZ4 decoder through its C interface, which takes the same blocks as vyre."""

import ctypes
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vyre.errors import VyreError


class _Options(ctypes.Structure):
    """All zeros are the defaults."""

    _fields_ = (("words", ctypes.c_int * 16),)


def load() -> ctypes.CDLL:
    """Loads the shared library of the package nvidia-libnvcomp."""
    import nvidia.libnvcomp

    folder = Path(nvidia.libnvcomp.__path__[0])
    return ctypes.CDLL(str(min(folder.glob("lib*/libnvcomp.so*"), default=folder)))


def lz4_decoder(library: ctypes.CDLL, blocks: Any, sizes: Any, offsets: Any) -> Callable[[], Any]:
    """Returns a function that decompresses CuPy arrays. Only its pointer tables are prepared."""
    import cupy

    count, total, needed = ctypes.c_size_t(len(sizes)), int(sizes.sum()), ctypes.c_size_t()
    largest = ctypes.c_size_t(int(sizes.max()))
    size_query = library.nvcompBatchedLZ4DecompressGetTempSize
    _check(
        size_query(count, largest, _Options(), ctypes.byref(needed), ctypes.c_size_t(total), None)
    )
    result, spare = cupy.empty(total, "uint8"), cupy.empty(max(needed.value, 1), "uint8")
    tables = (offsets[:-1] + blocks.data.ptr, cupy.diff(offsets), sizes, cupy.empty_like(sizes))
    targets, statuses = sizes.cumsum() - sizes + result.data.ptr, cupy.empty(len(sizes), "int32")

    def decode() -> Any:
        spare_at, targets_at, statuses_at, *tables_at = (
            ctypes.c_void_p(each.data.ptr) for each in (spare, targets, statuses, *tables)
        )
        arguments = (*tables_at, count, spare_at, needed, targets_at, _Options(), statuses_at, None)
        _check(library.nvcompBatchedLZ4DecompressAsync(*arguments))
        return result

    return decode


def _check(status: int) -> None:
    if status:
        raise VyreError(f"nvCOMP fails with status {status}", "install nvidia-libnvcomp 6")
