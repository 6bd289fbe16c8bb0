"""Finds cases that take each branch of an op both ways, guided by how near its comparisons come."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from vyre.cache import remembered
from vyre.errors import VyreError
from vyre.ir import Program
from vyre.ir.types import Lanes
from vyre_conform.cases import Case, is_map, kernel_numbers
from vyre_conform.cases.shrinking import halves
from vyre_conform.search.budget import Budgeted, OverBudget
from vyre_conform.search.forms import Form, forms_of
from vyre_conform.search.probes import PLACE_BITS, Goal, probed
from vyre_conform.search.short_inputs import is_parser, short_inputs
from vyre_conform.search.variation import case_near, elements_near, nudged
from vyre_conform.subject import Subject

_ELEMENTS = 4096
"""The length of each new case of an elementwise op."""
_PATIENCE = {True: 12, False: 200}
"""The search ends after this many cases in a row that do no better, by whether it is a map's."""
_NUDGES = 12
_LONGEST_PARENT = 1 << 15
"""In bytes."""


@dataclass
class Coverage:
    """What a search of one form has found."""

    goals: list[Goal]
    best: dict[Goal, Case] = field(default_factory=dict)
    """For each goal that was reached, the first case that came nearest to a tie."""
    short: list[Case] = field(default_factory=list)
    """For a parser, the shortest inputs that reach the goals and are accepted."""

    def cases(self) -> list[Case]:
        """Returns its different cases."""
        return [*{id(each): each for each in (*self.best.values(), *self.short)}.values()]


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
    return case_near(op, short[int(rng.integers(len(short)))], values, rng)


class _Search:
    def __init__(self, form: Form, program: Program, goals: list[Goal]) -> None:
        self._form, self._program, self._backend = form, program, Budgeted()
        self._scores, self._coverage = np.zeros(len(goals), np.uint32), Coverage(goals)

    def run(self) -> Coverage:
        form, coverage, rng = self._form, self._coverage, np.random.default_rng(0)
        for case in (seeds := sorted(form.cases(), key=lambda case: case.nbytes)):
            self._try(case)
        failures = 0
        while failures < _PATIENCE[is_map(form.subject.op)] and (parents := self._promising()):
            is_better = self._try(near(form, parents, _ELEMENTS, rng))
            failures = 0 if is_better else failures + 1
        for goal in () if is_map(form.subject.op) else range(len(coverage.goals)):
            self._close_in(goal, rng)
        if is_parser(form):
            coverage.short = short_inputs(form, self._program, [*seeds, *coverage.cases()])
        return coverage

    def _close_in(self, number: int, rng: np.random.Generator) -> None:
        """Moves elements by a comparison's distance from a tie, while that brings it nearer."""
        best, goal, failures = self._coverage.best, self._coverage.goals[number], 0
        while goal in best and goal.outcome in ("less", "greater") and failures < _NUDGES:
            if goal._replace(outcome="equal") in best:
                return
            # A score is one more than the leading zeros of the distance, in 32 or 64 bits.
            bit = -int(self._scores[number]) % 32
            is_better = self._try(nudged(self._form.subject.op, best[goal], bit, rng))
            failures = 0 if is_better else failures + 1

    def _promising(self) -> list[Case]:
        """Returns the best cases of the conditions that have yet to come out in some way."""
        best, goals = self._coverage.best, self._coverage.goals
        open_ = {(each.source, each.span) for each in goals if each not in best}
        return [case for goal, case in best.items() if (goal.source, goal.span) in open_]

    def _try(self, case: Case) -> bool:
        """Runs a case, and keeps the part of it that matters for each goal that it is best at."""
        marks = self._marks(case)
        (better,) = (marks >> PLACE_BITS > self._scores).nonzero()
        self._scores[better] = marks[better] >> PLACE_BITS
        goals, best = self._coverage.goals, self._coverage.best
        for k in better:
            is_closing_in = goals[k] in best and goals[k]._replace(outcome="equal") not in best
            if is_map(op := self._form.subject.op):
                place = marks[k] % (1 << PLACE_BITS)
                best[goals[k]] = case.holding([x[place : place + 1] for x in case.arrays(op)])
            else:
                best[goals[k]] = self._halved(case, int(k)) if is_closing_in else case
        return bool(len(better))

    def _halved(self, case: Case, goal: int) -> Case:
        """Returns a part of a case that does as well, so that changes go where they count."""
        op = self._form.subject.op
        for half in () if op.shaped else halves(op, case):
            if self._marks(half)[goal] >> PLACE_BITS >= self._scores[goal]:
                return self._halved(half, goal)
        return case

    def _marks(self, case: Case) -> Lanes:
        op, program = self._form.subject.op, self._program
        try:
            outputs = self._backend.dispatch(program, case.operands(op), case.config(op, program))
        except (VyreError, OverBudget):
            return np.zeros_like(self._scores)
        return np.frombuffer(outputs[0], np.uint32)
