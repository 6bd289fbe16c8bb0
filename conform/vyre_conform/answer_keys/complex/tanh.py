"""MPC's tanh, with the zero that C23 keeps on the imaginary axis."""

import gmpy2
import numpy as np

from vyre_conform.complexes import by_mpc, joined, near_in_each_part
from vyre_conform.reference import Lanes

near = near_in_each_part
_SATURATED = 1000
"""No result changes past this, but MPC underflows and loses the sign of a zero."""


def reference(a: Lanes) -> Lanes:
    is_special = (a.real == 0) & ~np.isfinite(a.imag)
    near_axis = joined(a.real.clip(-_SATURATED, _SATURATED), a.imag)
    near_axis = np.where(np.isfinite(a), near_axis, a)
    return np.where(is_special, joined(a.real, np.nan), by_mpc(gmpy2.tanh, near_axis))
