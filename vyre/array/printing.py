"""An Array as text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vyre.errors import VyreError
from vyre.runtime.storage import Storage

_PREFIX = "Array("
_WHOLE_BYTES = 1 << 20
"""A larger Array is cut on its device, so that printing downloads little."""


def as_text(array: Any) -> str:
    """Returns what `print` shows, which is what it shows for a NumPy array."""
    return represent(array, is_plain=True)


def represent(array: Any, *, is_plain: bool = False) -> str:
    """Returns an Array's values, cut and laid out under NumPy's print options, and its type."""
    meta = array._declared
    if not isinstance(array._source, Storage):
        return f"<Array {meta}, traced>"
    options = np.get_printoptions()
    try:
        is_cut = array.size > options["threshold"]
        shown = _edges(array, options["edgeitems"]) if is_cut else array.numpy()
    except VyreError as error:
        return f"<Array {meta}, which cannot be read: {error.problem}>"
    limit = 0 if is_cut else shown.size
    if is_plain:
        return np.array2string(shown, threshold=limit) if shown.ndim else str(shown)
    values = np.array2string(shown, separator=", ", prefix=_PREFIX, suffix=",", threshold=limit)
    shape = f" shape={array.shape}," if is_cut or (not array.size and array.ndim > 1) else ""
    kind = f"domain={meta.domain}" if meta.domain else f"dtype={array.dtype}"
    return f"{_PREFIX}{values},{shape} {kind})"


def _edges(array: Any, count: int) -> NDArray[Any]:
    """Keeps `count` items at each end of every axis, and one more for NumPy to leave out."""
    for axis, extent in enumerate(array.shape):
        if extent > 2 * count + 1 and array.nbytes > _WHOLE_BYTES:
            array = array[(*[slice(None)] * axis, np.r_[: count + 1, extent - count : extent])]
    shown: NDArray[Any] = array.numpy()
    return shown
