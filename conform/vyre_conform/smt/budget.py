"""Limits on Z3's effort."""

import time
from typing import Any

from vyre_conform.smt.solver import z3

ON_BIT_VECTORS, ON_INTEGERS = 2_500_000, 400_000
"""The units of work that Z3 counts in a second, on a slow core."""
_SLOWEST = 4
"""One check may take this many times as long as its work should."""


class Budget:
    """Some seconds for Z3, which are spent as units of work.

    Z3 counts those alike on every machine. The clock only ends a check on a very busy one, or in
    arithmetic on long numbers, which Z3 hardly counts.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds, self._deadline = seconds, time.monotonic() + seconds

    @property
    def is_spent(self) -> bool:
        """Whether the time has run out."""
        return time.monotonic() >= self._deadline

    def check(self, solver: Any, share: float, speed: int, *assumptions: Any) -> Any:
        """Runs a solver on a share of the budget, and returns `sat`, `unsat` or `unknown`."""
        allowed = self._seconds * share
        left = min(self._deadline - time.monotonic(), _SLOWEST * allowed)
        if left <= 0:
            return z3.unknown
        solver.set(rlimit=min(int(allowed * speed) + 1, 2**32 - 1), timeout=int(left * 1000) + 1)
        return solver.check(*assumptions)
