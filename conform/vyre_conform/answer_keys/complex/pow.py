"""MPC's exp and log."""

import gmpy2
import numpy as np

from vyre_conform.complexes import by_mpc, near_in_modulus
from vyre_conform.floats import parts
from vyre_conform.reference import Lanes

_NAN = complex(np.nan, np.nan)


def _exponent(a: Lanes, b: Lanes) -> Lanes:
    """Returns about the modulus of b * log(a). It is not finite for the special cases."""
    return np.asarray(np.abs(b.astype(complex)) * np.abs(np.log(a.astype(complex))))


def near(actual: Lanes, exact: Lanes, a: Lanes, b: Lanes) -> object:
    """The op promises no digit past its limit, nor beside a part that has overflowed."""
    is_special = ~(np.isfinite(a) & np.isfinite(b)) | (a == 0)
    overflows = (np.isinf(parts(exact)) & (parts(actual) == parts(exact))).reshape(-1, 2).any(1)
    is_past = (overflows | ~(_exponent(a, b) < 2.0**52)) & ~np.isnan(actual)
    return ~is_special & (is_past | near_in_modulus(actual + 0, exact + 0, a, b))


def reference(a: Lanes, b: Lanes) -> Lanes:
    x, y = (np.where(_exponent(a, b) < 2.0**52, each, 1) for each in (a, b))
    found = by_mpc(lambda x, y: gmpy2.exp(y * gmpy2.log(x)), x, y)
    found = np.where(a == 0, np.where(b.real > 0, 0, _NAN), found)
    return np.where(b == 0, 1, np.where(np.isfinite(a) & np.isfinite(b), found, _NAN)).astype(
        a.dtype
    )
