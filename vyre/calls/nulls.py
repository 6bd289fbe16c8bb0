"""Finds the missing values in other libraries' arrays, which NumPy would turn into numbers."""

from collections.abc import Iterable
from typing import Any

import numpy as np

_WITHOUT_NULLS = {int, float, bool, bytes, range, np.ndarray}


def count_nulls(value: Any) -> int:
    """Counts the nulls of Arrow, Polars and pandas, and masked elements, also inside lists."""
    if type(value) in _WITHOUT_NULLS:
        return 0
    if isinstance(value, np.ma.MaskedArray):
        return int(np.count_nonzero(value.mask))
    kind = type(value)
    if hasattr(kind, "dictionary_decode"):
        return count_nulls(value.dictionary_decode())
    if hasattr(kind, "is_null") and not hasattr(kind, "iterchunks"):
        return int(np.count_nonzero(np.asarray(value.is_null())))
    if hasattr(kind, "isna") and hasattr(kind, "dtype"):
        # With one of NumPy's dtypes, pandas has only NaN, and that is a number.
        return 0 if isinstance(value.dtype, np.dtype) else int(np.count_nonzero(value.isna()))
    return sum(map(count_nulls, _parts(value)))


def _parts(value: Any) -> Iterable[Any]:
    """Returns the items of a list, the columns of a table, or the chunks of a column."""
    if isinstance(value, list | tuple):
        return () if {*map(type, value)} <= _WITHOUT_NULLS else value
    kind = type(value)
    if hasattr(kind, "isna"):
        return (column for _, column in value.items())
    names = (name for name in ("iterchunks", "itercolumns", "iter_columns") if hasattr(kind, name))
    return next((getattr(value, name)() for name in names), ())
