"""MPC's exp, with a real part from MPFR that does not cancel near 0."""

from typing import Any

import gmpy2

from vyre_conform.complexes import by_mpc, near_in_modulus
from vyre_conform.reference import Lanes

near = near_in_modulus


def _expm1(z: Any) -> Any:
    power = gmpy2.exp(z)
    if not (gmpy2.is_finite(z) and gmpy2.is_finite(power)):
        return gmpy2.mpc(power.real - 1, power.imag)
    real = gmpy2.expm1(z.real) * gmpy2.cos(z.imag) - 2 * gmpy2.sin(z.imag / 2) ** 2
    return gmpy2.mpc(real + 0, power.imag)


def reference(a: Lanes) -> Lanes:
    return by_mpc(_expm1, a)
