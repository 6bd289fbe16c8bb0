"""What the IR's operators mean on floats: IEEE 754, rounding to nearest even, with one NaN."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from vyre.ir.types import FLOATS, Lanes, Type, type_of

_FAINT = -200
"""A term that is this many binades below another can only break a tie, as any smaller one would."""
_SUBNORMAL_PLACES = 1074


def is_float(dtype: np.dtype[Any]) -> bool:
    """Whether a dtype is a float. NumPy does not count bfloat16 among its own."""
    return dtype.kind == "f" or type_of(dtype) in FLOATS


def canonical(values: Lanes) -> Lanes:
    """Replaces each NaN by the quiet, positive one with no payload. Integers stay as they are."""
    if values.dtype.kind == "c":
        parts = canonical(np.stack([values.real, values.imag], -1))
        return parts.view(values.dtype).reshape(values.shape)
    if not is_float(values.dtype):
        return values
    return np.where(np.isnan(values), np.array(np.nan, values.dtype), values)


def _strict(function: Callable[..., Lanes]) -> Callable[..., Lanes]:
    return np.errstate(all="ignore")(lambda *args: canonical(function(*args)))


def _two_sum(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """The rounded sum of doubles, and its error."""
    total = a + b
    late = total - a
    return total, (a - (total - late)) + (b - late)


def _two_product(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """The rounded product of doubles, and its error, by Dekker's splitting."""
    a_high, b_high = (scaled - (scaled - x) for x in (a, b) for scaled in [x * (2**27 + 1)])
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def _odd_sum(a: Lanes, b: Lanes) -> Lanes:
    """The sum of doubles, made odd if it is inexact, so that a later rounding is the only one."""
    total, lost = _two_sum(a, b)
    even = total.view(np.uint64) % 2 == 0
    nudged = np.nextafter(total, np.copysign(np.inf, lost))
    return np.where(even & (np.abs(lost) > 0), nudged, total)


def _fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """Boldo and Melquiond's emulation. Doubles are scaled so that no step leaves their range."""
    if a.itemsize < 8:
        return _odd_sum(a.astype(np.float64) * b, c.astype(np.float64)).astype(a.dtype)
    a, b, c = np.broadcast_arrays(a, b, c)
    (x, x_exponent), (y, y_exponent), (z, z_exponent) = map(np.frexp, (a, b, c))
    exponent = x_exponent + y_exponent
    scale = np.where(c == 0, exponent, np.maximum(exponent, z_exponent))
    product, product_error = _two_product(np.ldexp(x, np.maximum(exponent - scale, _FAINT)), y)
    total, total_error = _two_sum(np.ldexp(z, np.maximum(z_exponent - scale, _FAINT)), product)
    scaled = total + _odd_sum(total_error, product_error)
    ordinary = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    result = np.where(ordinary, np.where(np.isfinite(c), np.ldexp(scaled, scale), c), a * b + c)
    # Scaling to a subnormal rounds again, which is wrong only from a tie.
    is_tie = np.abs(np.ldexp(scaled, scale + _SUBNORMAL_PLACES)) % 1 == 0.5
    for at in np.flatnonzero(ordinary & is_tie):
        result[at] = float(Fraction(a[at]) * Fraction(b[at]) + Fraction(c[at]))
    return result


def _flushed(values: Lanes) -> Lanes:
    return np.where(np.abs(values) < np.finfo(values.dtype).tiny, values * 0, values)


@_strict
def hardware_fma(*operands: Lanes) -> Lanes:
    """Flushes subnormals as a device may, so that a kernel which lets one through is caught."""
    return _flushed(_fma(*map(_flushed, operands)))


def _neg(a: Lanes) -> Lanes:
    return np.asarray(a.view(f"u{a.itemsize}") ^ 1 << 8 * a.itemsize - 1).view(a.dtype)


def _min(a: Lanes, b: Lanes) -> Lanes:
    return np.where(np.isnan(b) | (a < b) | ((a == b) & np.signbit(a)), a, b)


def _in_doubles(function: Callable[[Lanes], Lanes]) -> Callable[[Lanes], Lanes]:
    return lambda a: function(a.astype(np.float64)).astype(np.float32)


@np.errstate(all="ignore")
def cast(values: Lanes, result: Type) -> Lanes:
    """Converts lanes. A float is rounded. An integer is truncated, saturates, and is 0 for NaN."""
    if result.floating:
        return canonical(values.astype(result.dtype))
    if result is Type.BOOL:
        return np.asarray(values != 0)
    over = values >= float(result.max + 1)
    inside = np.where(over | np.isnan(values), 0, np.maximum(values, float(result.min)))
    return np.where(over, result.lanes(result.max), inside.astype(result.dtype))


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
    "neg": _neg,
}

APPROXIMATE = {
    **{f"approx_{op}": STRICT[op] for op in ("add", "sub", "mul", "div", "sqrt", "fma")},
    "approx_rsqrt": _strict(_in_doubles(lambda a: 1 / np.sqrt(a))),
    "approx_to_f32": lambda a: cast(a, Type.F32),
    "approx_to_u32": lambda a: cast(a, Type.U32),
    "approx_exp2": _strict(_in_doubles(np.exp2)),
    "approx_log2": _strict(_in_doubles(np.log2)),
}
"""The hardware's own operators, each with the value that it is near."""
