"""Finds cases that take each branch of an op both ways, guided by how near its comparisons come."""

import pickle
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from vyre.cache import remembered
from vyre.errors import VyreError
from vyre.ir import Program
from vyre_conform.cases import Case, is_map, kernel_numbers
from vyre_conform.search.budget import Budgeted, OverBudget
from vyre_conform.search.forms import Form, forms_of
from vyre_conform.search.probes import PLACE_BITS, Goal, probed
from vyre_conform.search.variation import case_near, elements_near
from vyre_conform.subject import Subject

_ELEMENTS = 4096
"""The length of each new case of an elementwise op."""
_PATIENCE = {True: 12, False: 200}
"""The search ends after this many cases in a row that do no better, by whether it is a map's."""
_LONGEST_PARENT = 1 << 15
"""In bytes."""


@dataclass
class Coverage:
    """What a search of one form has found."""

    goals: list[Goal]
    best: dict[Goal, Case] = field(default_factory=dict)
    """For each goal that was reached, the first case that came nearest to a tie."""

    def cases(self) -> list[Case]:
        """Returns the different cases of `best`."""
        return [*{id(each): each for each in self.best.values()}.values()]


def explore(subject: Subject) -> dict[bytes, Coverage]:
    """Searches the rules' forms, and each other one that has a new branch. Results are cached.

    Returns them by the form's key.
    """
    forms = [*forms_of(subject)]

    def search() -> bytes:
        seen, found = set[Goal](), {}
        for k, form in enumerate(forms):
            program, goals = probed(form)
            if goals and (form.is_chosen or not seen.issuperset(goals)):
                found[k] = _Search(form, program, goals).run()
                seen.update(goals)
        return pickle.dumps(found)

    kept = remembered("coverage", b"".join(form.key for form in forms), search)
    return {forms[k].key: each for k, each in pickle.loads(kept).items()}


def with_reaching_cases(subject: Subject) -> Subject:
    """Returns the subject with the cases that the search makes, and those that it picks out."""
    return replace(
        subject, reaching=[x for each in explore(subject).values() for x in each.cases()]
    )


def near(form: Form, parents: Sequence[Case], count: int, rng: np.random.Generator) -> Case:
    """Returns a new case like one of the parents, or for a map, of `count` elements like theirs."""
    op, values = form.subject.op, kernel_numbers.values(form.plain())
    if is_map(op):
        return elements_near(op, parents, count, values, rng)
    short = [each for each in parents if each.nbytes <= _LONGEST_PARENT] or parents
    return case_near(op, short[rng.integers(len(short))], values, rng)


class _Search:
    def __init__(self, form: Form, program: Program, goals: list[Goal]) -> None:
        self._form, self._program, self._backend = form, program, Budgeted()
        self._scores, self._coverage = np.zeros(len(goals), np.uint32), Coverage(goals)

    def run(self) -> Coverage:
        form, coverage, rng = self._form, self._coverage, np.random.default_rng(0)
        for case in sorted(form.cases(), key=lambda case: case.nbytes):
            self._try(case)
        failures = 0
        while (
            coverage.best
            and failures < _PATIENCE[is_map(form.subject.op)]
            and not self._scores.all()
        ):
            is_better = self._try(near(form, coverage.cases(), _ELEMENTS, rng))
            failures = 0 if is_better else failures + 1
        return coverage

    def _try(self, case: Case) -> bool:
        """Runs a case, and keeps it for each goal at which it does best. A map keeps an element."""
        op, program, marks = self._form.subject.op, self._program, np.zeros_like(self._scores)
        with suppress(VyreError, OverBudget):
            outputs = self._backend.dispatch(program, case.operands(op), case.config(op, program))
            marks = np.frombuffer(outputs[0], np.uint32)
        (better,) = (marks >> PLACE_BITS > self._scores).nonzero()
        self._scores[better] = marks[better] >> PLACE_BITS
        for k in better:
            element = partial(np.take, indices=[marks[k] % (1 << PLACE_BITS)])
            kept = case.holding([*map(element, case.arrays(op))]) if is_map(op) else case
            self._coverage.best[self._coverage.goals[k]] = kept
        return bool(len(better))
