"""Reads NumPy's files onto the current backend. NumPy's own functions write Arrays."""

from typing import Any

import numpy as np
from numpy import save, savetxt, savez, savez_compressed
from numpy.lib.npyio import NpzFile

import vyre as xp
from vyre.calls.binding import explained

__all__ = ["load", "loadtxt", "save", "savetxt", "savez", "savez_compressed"]


def _uploaded(read: Any) -> Any:
    is_numbers = isinstance(read, np.ndarray) and read.dtype.kind in "biufc"
    return xp.asarray(read) if is_numbers else read


class _Archive(NpzFile):
    def __getitem__(self, key: str) -> Any:
        return _uploaded(super().__getitem__(key))


@explained
def load(file: Any, *, allow_pickle: bool = False) -> Any:
    """Returns the Array of a .npy file, or the Arrays of a .npz file by name.

    What is not numbers, such as strings, stays a NumPy array.
    """
    if isinstance(read := np.load(file, allow_pickle=allow_pickle), NpzFile):
        read.__class__ = _Archive
    return _uploaded(read)


@explained
def loadtxt(fname: Any, dtype: Any = float, **options: Any) -> Any:
    """Returns the numbers of a text file as an Array. The options are NumPy's."""
    read = np.loadtxt(fname, dtype, **options)
    return [*map(_uploaded, read)] if isinstance(read, list) else _uploaded(read)
