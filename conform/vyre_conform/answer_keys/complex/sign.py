"""The quotient by MPC's modulus. Beside an infinity, only infinities count."""

import gmpy2
import numpy as np

from vyre_conform.complexes import by_mpc, near_in_each_part
from vyre_conform.floats import parts
from vyre_conform.reference import Lanes

near = near_in_each_part


def reference(a: Lanes) -> Lanes:
    limits = np.copysign(np.isinf(parts(a)), parts(a)).view(a.dtype)
    found = by_mpc(lambda z: z / gmpy2.sqrt(gmpy2.norm(z)), np.where(np.isinf(a), limits, a))
    has_none = np.isnan(a) | np.isinf(a.real) & np.isinf(a.imag)
    return np.where(has_none, complex(np.nan, np.nan), np.where(a == 0, 0, found))
