"""Compares an op with its reference on far more cases, and far longer ones, than a backend gets.

It runs on the backend cpu. The cases are seeded, but how far it gets depends on the machine and on
the reference's speed.
"""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from time import process_time

import numpy as np

from vyre.cache import remembered
from vyre.errors import TooLarge, VyreError
from vyre.frontend.settings import variants_for
from vyre.ir import Program
from vyre.spec.definition import Setting
from vyre_conform import cases
from vyre_conform.cases import Case
from vyre_conform.cases.comparison import agree
from vyre_conform.reference import Reference
from vyre_conform.search.budget import Budgeted, OverBudget
from vyre_conform.search.coverage import near
from vyre_conform.search.draws import Draws
from vyre_conform.search.forms import Form
from vyre_conform.search.sweeps import bytes_needed
from vyre_conform.subject import Subject

_SETTINGS = 6
_DRAWS = 1500
_VARIED_ELEMENTS = 1 << 12
_LONGEST = (1 << 25) + 100_003
_LARGEST_CALL = 160 << 20
"""In bytes. The process needs a few times as many."""
_QUICK = 0.05
"""The seconds that a call on a few elements may take, if its parameter is to grow further."""


def screen(subject: Subject, seconds: float = 4) -> list[Case]:
    """Returns a case that the op gets wrong, if it finds one. The result is cached.

    The drawn cases get about `seconds` of processor time, and so do the long ones.
    """
    op, reference = subject.op, subject.reference
    if not reference or not subject.is_mutated:
        return []
    others = (each for each in cases.covering_settings(op) if each not in subject.forms)
    chosen = [*subject.forms, *others][:_SETTINGS]
    share = seconds / (4 if cases.is_map(op) else 1) / len(chosen)

    def search() -> bytes:
        screens = (_Screen(subject, reference, each, share) for each in chosen)
        return pickle.dumps(next(([case] for each in screens for case in each.wrong()), []))

    key = Form(subject, chosen[0], None).key + repr(seconds).encode()
    found: list[Case] = pickle.loads(remembered("screening", key, search))
    return found


@dataclass
class _Screen:
    subject: Subject
    reference: Reference
    settings: dict[str, Setting]
    seconds: float
    _programs: list[Program] = field(init=False)
    _backend: Budgeted = field(default_factory=Budgeted)
    _is_too_large: bool = False
    """Whether some call has gone past the limits on steps and on memory."""
    _has_run: bool = False
    """Whether the op and its reference have answered any of the last cases."""

    def wrong(self) -> Iterator[Case]:
        """Yields the cases on which some variant differs from the reference."""
        op = self.subject.op
        variants = (None, *(each.name for each in variants_for(op, self.settings)))
        self._programs = [
            op.program(variant=each, workgroup_size=None, **self.settings) for each in variants
        ]
        draws = Draws(self.subject, self.settings, self._programs)
        # This compiles the programs, which must not count as their time.
        yield from self._wrong(self.subject.cases(self.settings, (1,))[:1])
        bounded = set()
        for name in sorted(draws.sizing):
            calls = (draws.with_parameter(name, bits) for bits in (*range(8, 36, 3), 48, 64))
            yield from self._climbing(calls, _QUICK)
            bounded |= {name} if self._is_too_large or not self._has_run else set()
        yield from self._wrong(self._drawn(draws, bounded))
        widest = max((each.size for each in cases.input_types(op, self.settings)), default=1)
        top = _LONGEST // max(widest // 2, 1)
        yield from self._climbing((draws.long(top >> k) for k in (8, 6, 4, 2, 0)), self.seconds / 3)

    def _drawn(self, draws: Draws, bounded: set[str]) -> Iterator[Case]:
        subject, rng = self.subject, np.random.default_rng(2)
        form, end = Form(subject, self.settings, None), process_time() + self.seconds
        parents = [each for each in subject.reaching if each.settings == self.settings]
        for _ in range(_DRAWS):
            if process_time() > end:
                return
            yield from draws.drawn(bounded)
            if parents:
                yield near(form, parents, _VARIED_ELEMENTS, rng)

    def _climbing(self, rungs: Iterable[Iterable[Case]], seconds: float) -> Iterator[Case]:
        """Tries ever larger calls, until those of one size are too large or take too long."""
        self._is_too_large = False
        for rung in rungs:
            start = process_time()
            yield from self._wrong(rung)
            self._is_too_large |= process_time() - start > seconds
            if self._is_too_large:
                return

    def _wrong(self, tried: Iterable[Case]) -> Iterator[Case]:
        """A call that the op refuses is left out, as is one on which the reference raises."""
        op, reference, self._has_run = self.subject.op, self.reference, False
        for case in tried:
            try:
                if bytes_needed(op, self._programs[0], case) > _LARGEST_CALL:
                    raise OverBudget
                expected = None
                for program in self._programs:
                    # The kernel goes first, so that its budget keeps huge work from the reference.
                    actual = cases.dispatch(self._backend, op, program, case)
                    expected = cases.expect(op, reference, case) if expected is None else expected
                    self._has_run = True
                    if not agree(op, reference, case, actual, expected):
                        yield case
            except (OverBudget, TooLarge):
                self._is_too_large = True
            except VyreError:
                continue
