"""MPC's asin."""

import gmpy2

from vyre_conform.complexes import by_mpc, near_in_each_part
from vyre_conform.reference import Lanes

near = near_in_each_part


def reference(a: Lanes) -> Lanes:
    return by_mpc(gmpy2.asin, a)
