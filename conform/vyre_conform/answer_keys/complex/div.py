"""MPC's quotient, with NumPy's special cases and signs of zeros."""

import gmpy2
import numpy as np

from vyre_conform.complexes import by_mpc, near_in_each_part
from vyre_conform.floats import canonical, parts
from vyre_conform.reference import Lanes

near = near_in_each_part


def reference(a: Lanes, b: Lanes) -> Lanes:
    is_special = ~(np.isfinite(a) & np.isfinite(b)) | (b == 0)
    exact = parts(by_mpc(gmpy2.div, np.where(is_special, 1, a), np.where(is_special, 1, b)))
    usual = parts(canonical(a / b))
    return np.where(is_special.repeat(2) | (exact == 0) & (usual == 0), usual, exact).view(a.dtype)
