"""Tries a parser on each neighbour of the shortest inputs that it accepts.

The first error in an input hides the rest, so a long case tests only one refusal. A check that the
kernel lacks has no branch to aim at, but what it lets through is near something valid.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from time import process_time

import numpy as np

import vyre
from vyre.backends.cpu.threads import FUEL
from vyre.errors import VyreError
from vyre.ir import Program, tree
from vyre_conform import cases
from vyre_conform.cases import Case, kernel_numbers
from vyre_conform.cases.comparison import agree
from vyre_conform.cases.shrinking import cuts
from vyre_conform.reference import Refused
from vyre_conform.search import edits
from vyre_conform.search.budget import Budgeted, OverBudget
from vyre_conform.search.forms import Form
from vyre_conform.search.probes import PLACE_BITS
from vyre_conform.search.sweeps import unless_it_fails
from vyre_conform.search.variation import case_near

_SHORT = 48
_COMPARED = 4096
"""Only a case of up to this many bytes is worth the reference's time."""
_EFFORT = 30_000
"""In calls of a short kernel on a short input."""
_STEPS_PER_CALL, _PASSES_PER_CALL, _BYTES_PER_CALL = 1 << 20, 4, 256
_RANDOM = 200
_REFERENCE_SECONDS = 15
"""A short input may ask for much work. The search goes on without a reference that took this."""


def is_parser(form: Form) -> bool:
    """Returns whether a form in the rules' settings has passes that read bytes, in no batch."""
    op = form.subject.op
    if op.elementwise or op.shaped or op.domain or not form.is_chosen:
        return False
    reads_bytes = any(type.size == 1 for type in cases.input_types(op, form.settings))
    return reads_bytes and len(op.inputs_for(form.settings)) == len(op.required_inputs)


def short_inputs(form: Form, probed: Program, seeds: Iterable[Case]) -> list[Case]:
    """Returns the best accepted cases for each goal, and any case that the op gets wrong."""
    search = _Search(form, probed)
    for case in chain(seeds, search.numbers(), search.neighbours()):
        if search.try_(case):
            return [*search.best(), case]
        if search.effort > _EFFORT:
            break
    return search.best()


class _Recording(Budgeted):
    """Keeps all the outputs of its last dispatch, since a refusal would hide the marks."""

    outputs: list[bytes]

    def dispatch(
        self, program: Program, inputs: Sequence[bytes], config: vyre.DispatchConfig
    ) -> list[bytes]:
        self.outputs = super().dispatch(program, inputs, config)
        return self.outputs


class _Search:
    def __init__(self, form: Form, probed: Program) -> None:
        self._form, self._probed, self._backend = form, probed, _Recording()
        self._op, self._rng = form.subject.op, np.random.default_rng(0)
        self._constants = kernel_numbers.values(form.plain())
        self._shortest: dict[int, Case] = {}
        self._nearest: dict[int, tuple[int, Case]] = {}
        """For each goal, the best score of a short case."""
        self._call_cost = 1 + len(tree.passes(probed)) / _PASSES_PER_CALL
        self._backend.budget, self._reference_seconds = 4 * FUEL, 0.0
        self.effort = -math.inf
        """What has been spent on neighbours. The seeds are all tried."""

    def best(self) -> list[Case]:
        """Returns the shortest case for each goal, and then the short one nearest to a tie."""
        nearest = sorted(self._nearest.values(), key=lambda each: -each[0])
        shortest = sorted(self._shortest.values(), key=lambda case: case.nbytes)
        return [*{id(x): x for x in (*shortest, *(case for _, case in nearest))}.values()]

    def numbers(self) -> Iterator[Case]:
        """Yields the limits of integers as bytes, and what a reference's `valid` makes of them."""
        op, settings = self._op, self._form.settings
        types = cases.input_types(op, settings)
        case = Case(settings, (), cases.parameter_sets(op)[0])
        for data in edits.encoded(edits.limits(())):
            columns = [np.frombuffer(data, np.uint8).astype(type.dtype) for type in types]
            yield from unless_it_fails(
                cases.flat_cases(op, self._form.subject.reference, case, columns, self._rng)
            )

    def neighbours(self) -> Iterator[Case]:
        """Cuts each best case down, and then varies it. What is tried may add to those cases."""
        cut, varied = list[Case](), list[Case]()
        self.effort = 0
        while True:
            if case := next((x for x in self._shortest.values() if x not in cut), None):
                cut.append(case)
                for part in cuts(self._op, case):
                    if all(each is not case for each in self._shortest.values()):
                        break
                    yield part
            elif case := next((x for x in self.best() if x not in varied), None):
                varied.append(case)
                yield from self._varied(case)
            else:
                return

    def _varied(self, case: Case) -> Iterator[Case]:
        numbers = edits.limits(self._constants)
        for k, array in enumerate(case.arrays(self._op)):
            if array.itemsize == 1 and len(array) <= _SHORT:
                is_flags = array.dtype == bool
                for new in edits.edits(array.tobytes(), numbers, 2 if is_flags else 256):
                    yield replace(case, inputs=(*case.inputs[:k], new, *case.inputs[k + 1 :]))
        for _ in range(_RANDOM):
            yield case_near(self._op, case, self._constants, self._rng)

    def try_(self, case: Case) -> bool:
        """Notes the goals that a case reaches, and returns whether the op gets it wrong."""
        op, backend = self._op, self._backend
        try:
            outcome = cases.dispatch(backend, op, self._probed, case)
        except (VyreError, OverBudget):
            return False
        finally:
            self.effort += self._call_cost + backend.spent / _STEPS_PER_CALL
            self.effort += min(case.nbytes, _COMPARED) / _BYTES_PER_CALL
        if not isinstance(outcome, Refused):
            self._keep(case, backend.outputs[0])
        is_small = case.nbytes <= _COMPARED and backend.spent < FUEL
        return is_small and self._is_wrong(case, outcome)

    def _is_wrong(self, case: Case, outcome: cases.Outcome) -> bool:
        op, subject, start = self._op, self._form.subject, process_time()
        if not subject.reference or self._reference_seconds > _REFERENCE_SECONDS:
            return False
        try:
            if outcome == (expected := cases.expect(op, subject.reference, case)):
                return False
            # The rules' constants may change what the probed program gives.
            real = subject.program(self._form.settings, self._form.variant, small=False)
            actual = cases.dispatch(self._backend, op, real, case)
            return not agree(op, subject.reference, case, actual, expected)
        except (VyreError, OverBudget):
            return False
        finally:
            self._reference_seconds += process_time() - start

    def _keep(self, case: Case, marks: bytes) -> None:
        scores = np.frombuffer(marks, np.uint32) >> PLACE_BITS
        for goal in np.flatnonzero(scores).tolist():
            if goal not in self._shortest or case.nbytes < self._shortest[goal].nbytes:
                self._shortest[goal] = case
            if case.nbytes <= _SHORT and scores[goal] > self._nearest.get(goal, (0,))[0]:
                self._nearest[goal] = int(scores[goal]), case
