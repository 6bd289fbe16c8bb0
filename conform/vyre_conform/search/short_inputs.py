"""Tries a parser on each neighbour of the shortest inputs that it accepts.

The first error in an input hides the rest, so a long case tests only one refusal. A check that the
kernel lacks has no branch to aim at, but what it lets through is near something valid.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

import vyre
from vyre.errors import VyreError
from vyre.ir import Program, tree
from vyre.ir.types import Lanes
from vyre_conform import cases
from vyre_conform.cases import Case, kernel_numbers
from vyre_conform.cases.comparison import agree
from vyre_conform.cases.shrinking import cuts
from vyre_conform.reference import Refused
from vyre_conform.search.budget import Budgeted, OverBudget
from vyre_conform.search.forms import Form
from vyre_conform.search.variation import case_near

_SHORT, _LONGEST_RUN = 48, 24
_COMPARED = 1024
"""Only a case of up to this many bytes is worth the reference's time."""
_EFFORT = 30_000
"""In calls of a short kernel on a short input."""
_STEPS_PER_CALL, _PASSES_PER_CALL = 1 << 20, 4
_RANDOM = 200


def is_parser(form: Form) -> bool:
    """Returns whether the form reads one string of bytes, in the rules' settings."""
    op = form.subject.op
    if op.elementwise or op.shaped or not form.is_chosen:
        return False
    reads_bytes = any(type.size == 1 for type in cases.input_types(op, form.settings))
    return reads_bytes and len(op.inputs_for(form.settings)) == len(op.required_inputs)


def short_inputs(form: Form, probed: Program, seeds: Iterable[Case]) -> list[Case]:
    """Returns the shortest accepted case that reaches each goal, and any that the op gets wrong."""
    search = _Search(form, probed)
    for case in chain(seeds, search.neighbours()):
        if search.try_(case):
            return [*search.shortest(), case]
    return search.shortest()


class _Marking(Budgeted):
    """Keeps the marks of its last dispatch, which a refusal would hide."""

    marks: Lanes

    def dispatch(
        self, program: Program, inputs: Sequence[bytes], config: vyre.DispatchConfig
    ) -> list[bytes]:
        outputs = super().dispatch(program, inputs, config)
        self.marks = np.frombuffer(outputs[0], np.uint32)
        return outputs


class _Search:
    def __init__(self, form: Form, probed: Program) -> None:
        self._form, self._probed, self._backend = form, probed, _Marking()
        self._op, self._rng = form.subject.op, np.random.default_rng(0)
        self._best: dict[int, Case] = {}
        self._call_cost = 1 + len(tree.passes(probed)) / _PASSES_PER_CALL
        self._effort = 0.0

    def shortest(self) -> list[Case]:
        """Returns the different cases that are best for some goal, shortest first."""
        found = {id(each): each for each in self._best.values()}
        return sorted(found.values(), key=lambda case: case.nbytes)

    def neighbours(self) -> Iterator[Case]:
        """Cuts each best case down, and then varies it. What is tried may add to those cases."""
        values = kernel_numbers.values(self._form.plain())
        cut, varied = list[Case](), list[Case]()
        while self._effort < _EFFORT:
            if case := next((x for x in self.shortest() if x not in cut), None):
                cut.append(case)
                for part in cuts(self._op, case):
                    if all(each is not case for each in self._best.values()):
                        break
                    yield part
            elif case := next((x for x in self.shortest() if x not in varied), None):
                varied.append(case)
                yield from self._edits(case)
                yield from (case_near(self._op, case, values, self._rng) for _ in range(_RANDOM))
            else:
                return

    def _edits(self, case: Case) -> Iterator[Case]:
        """Yields the case with each byte in turn changed to every other, dropped or repeated."""
        arrays = case.arrays(self._op)
        for k, array in enumerate(arrays):
            for place in range(len(array) if array.itemsize == 1 and len(array) <= _SHORT else 0):
                data = array.tobytes()
                before, here, after = data[:place], data[place : place + 1], data[place + 1 :]
                others = [bytes([x]) for x in range(2 if array.dtype == bool else 256)]
                others += (here * count for count in range(_LONGEST_RUN))
                for new in (before, *(before + each + after for each in others)):
                    inputs = (*case.inputs[:k], new, *case.inputs[k + 1 :])
                    yield Case(case.settings, inputs, case.parameters)

    def try_(self, case: Case) -> bool:
        """Notes the goals that a case reaches, and returns whether the op gets it wrong."""
        op, subject, backend = self._op, self._form.subject, self._backend
        self._effort += self._call_cost
        try:
            outcome = cases.dispatch(backend, op, self._probed, case)
            self._effort += backend.spent / _STEPS_PER_CALL
            for goal in (
                () if isinstance(outcome, Refused) else np.flatnonzero(backend.marks).tolist()
            ):
                if goal not in self._best or case.nbytes < self._best[goal].nbytes:
                    self._best[goal] = case
            if not subject.reference or case.nbytes > _COMPARED:
                return False
            if outcome == (expected := cases.expect(op, subject.reference, case)):
                return False
            # The rules' constants may change what the probed program gives.
            real = subject.program(self._form.settings, self._form.variant, small=False)
            actual = cases.dispatch(backend, op, real, case)
            return not agree(op, subject.reference, case, actual, expected)
        except (VyreError, OverBudget):
            return False
