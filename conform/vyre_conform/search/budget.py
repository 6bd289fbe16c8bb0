"""Runs programs that may never end, on the backend cpu, with a budget of steps."""

import ctypes
from collections.abc import Sequence

import vyre
from vyre.backends.cpu import CpuBackend
from vyre.backends.cpu.memory import Block
from vyre.backends.cpu.threads import FUEL
from vyre.ir import Program

_GARBAGE = 0xA5
_MOST_STEPS = 64 * FUEL


class OverBudget(Exception):
    """A program has taken more steps than it was allowed."""


class Budgeted(CpuBackend):
    """Gives the same results in every run: it has one thread, and fills new memory alike.

    `spent` counts the steps of the last dispatch, which may take up to `budget`.
    """

    _kept_schedules = None
    """Each mutant makes the same calls in turn, so a bounded cache would never have the next."""

    def __init__(self) -> None:
        super().__init__(threads=1, meter=self._spend)
        self.spent, self.budget = 0, _MOST_STEPS
        allocate = self.allocate

        def filled(nbytes: int) -> Block:
            ctypes.memset((block := allocate(nbytes)).address, _GARBAGE, nbytes)
            return block

        self.allocate = filled

    def dispatch(
        self, program: Program, inputs: Sequence[bytes], config: vyre.DispatchConfig
    ) -> list[bytes]:
        """Returns the bytes of the program's outputs, or raises OverBudget."""
        self.spent = 0
        return super().dispatch(program, inputs, config)

    def within(
        self, usual: int, program: Program, inputs: Sequence[bytes], config: vyre.DispatchConfig
    ) -> list[bytes]:
        """Dispatches a program that may take a few times the `usual` steps."""
        self.budget = 4 * usual + FUEL
        try:
            return self.dispatch(program, inputs, config)
        finally:
            self.budget = _MOST_STEPS

    def _spend(self, steps: int) -> None:
        self.spent += steps
        if self.spent > self.budget:
            raise OverBudget
