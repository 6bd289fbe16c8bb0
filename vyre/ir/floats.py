"""What the IR's operators mean on floats: IEEE 754, rounding to nearest even, with one NaN."""

from collections.abc import Callable
from typing import Any

import numpy as np

from vyre.ir.types import Lanes, Type, type_of

_SIGN = np.uint32(1 << 31)


def is_float(dtype: np.dtype[Any]) -> bool:
    """NumPy does not count bfloat16 among its floats."""
    return dtype.kind == "f" or type_of(dtype) is Type.BF16


def canonical(values: Lanes) -> Lanes:
    """With each NaN the quiet, positive one that has no payload. Integers stay as they are."""
    if not is_float(values.dtype):
        return values
    return np.where(np.isnan(values), np.array(np.nan, values.dtype), values)


def _strict(function: Callable[..., Lanes]) -> Callable[..., Lanes]:
    return np.errstate(all="ignore")(lambda *args: canonical(function(*args)))


def _fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """The product is exact as a double. An inexact sum is made odd, so it rounds only once."""
    product = a.astype(np.float64) * b
    total = product + c
    late = total - product
    lost = (product - (total - late)) + (c - late)
    even = total.view(np.uint64) % 2 == 0
    nudged = np.nextafter(total, np.copysign(np.inf, lost))
    return np.where(even & (np.abs(lost) > 0), nudged, total).astype(np.float32)


def _min(a: Lanes, b: Lanes) -> Lanes:
    return np.where(np.isnan(b) | (a < b) | ((a == b) & np.signbit(a)), a, b)


def _in_doubles(function: Callable[[Lanes], Lanes]) -> Callable[[Lanes], Lanes]:
    return lambda a: function(a.astype(np.float64)).astype(np.float32)


STRICT: dict[str, Callable[..., Lanes]] = {
    "add": _strict(np.add),
    "sub": _strict(np.subtract),
    "mul": _strict(np.multiply),
    "div": _strict(np.divide),
    "mod": _strict(np.fmod),
    "sqrt": _strict(np.sqrt),
    "fma": _strict(_fma),
    "min": _strict(_min),
    "max": _strict(lambda a, b: -_min(-a, -b)),
    "neg": lambda a: (a.view(np.uint32) ^ _SIGN).view(np.float32),
}

APPROXIMATE = {
    **{f"approx_{op}": STRICT[op] for op in ("add", "sub", "mul", "div", "sqrt", "fma")},
    "approx_exp2": _strict(_in_doubles(np.exp2)),
    "approx_log2": _strict(_in_doubles(np.log2)),
}
"""The hardware's own operators, each with the value that it is near."""


@np.errstate(all="ignore")
def cast(values: Lanes, result: Type) -> Lanes:
    """To a float it rounds. To an integer it truncates and saturates, and a NaN gives 0."""
    if result.floating:
        return canonical(values.astype(result.dtype))
    if result is Type.BOOL:
        return np.asarray(values != 0)
    over = values >= float(result.max + 1)
    inside = np.where(over | np.isnan(values), 0, np.maximum(values, float(result.min)))
    return np.where(over, result.lanes(result.max), inside.astype(result.dtype))
