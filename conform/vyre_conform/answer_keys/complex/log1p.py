"""MPC's angle and MPFR's log1p, of sums that are exact."""

from typing import Any

import gmpy2

from vyre_conform.complexes import by_mpc, near_in_each_part
from vyre_conform.reference import Lanes

near = near_in_each_part
_EVERY_BIT = 4400


def _log1p(z: Any) -> Any:
    if not gmpy2.is_finite(z):
        return gmpy2.log(z)
    with gmpy2.context(precision=_EVERY_BIT):
        x = z.real + 1
        excess = x * x + z.imag * z.imag - 1
    return gmpy2.mpc(gmpy2.log1p(excess) / 2, gmpy2.atan2(z.imag, x))


def reference(a: Lanes) -> Lanes:
    return by_mpc(_log1p, a)
