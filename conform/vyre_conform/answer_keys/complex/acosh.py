"""MPC's acosh, with the angle that C23 gives on the imaginary axis."""

import gmpy2
import numpy as np

from vyre_conform.complexes import by_mpc, near_in_each_part
from vyre_conform.reference import Lanes

near = near_in_each_part


def reference(a: Lanes) -> Lanes:
    is_special = (a.real == 0) & np.isnan(a.imag)
    return np.where(is_special, complex(np.nan, np.pi / 2), by_mpc(gmpy2.acosh, a))
