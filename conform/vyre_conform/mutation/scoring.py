"""Runs every mutant of some ops. For each one, some case must give a different result.

A mutant is a change to a text. One in a text that several ops share is killed if any of them
notices it, in any of its forms.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

from vyre_conform.cases import Case
from vyre_conform.cases.domains import with_domains
from vyre_conform.mutation import stages, waivers
from vyre_conform.mutation.mutants import UNTAKEN, Mutant
from vyre_conform.mutation.stages import Stage, Verdict
from vyre_conform.search.coverage import Coverage, explore
from vyre_conform.search.forms import Form, forms_of
from vyre_conform.search.sources import Source, sources_of
from vyre_conform.subject import Subject

_FEW_FORMS = 6


@dataclass
class Score:
    """The outcomes of an op's mutants."""

    killed: list[Mutant] = field(default_factory=list)
    equivalent: list[Mutant] = field(default_factory=list)
    waived: list[Mutant] = field(default_factory=list)
    unexplained: list[Mutant] = field(default_factory=list)
    rejected_waivers: list[str] = field(default_factory=list)
    found: list[Case] = field(default_factory=list)
    """The cases that were made to kill a mutant, which no reference has seen yet."""


def mutate(
    subjects: Sequence[Subject], progress: Callable[[str], object] = lambda _: None
) -> list[Score]:
    """Returns the score of each op. What is found in each of its forms is cached on disk."""
    killed, searched = set[Mutant](), set[Mutant]()
    trials = [_Trial(each, killed) for each in subjects]
    others = [_Trial(each, killed) for each in _other_users(subjects)]

    def left(trial: _Trial) -> set[Mutant]:
        """Returns the mutants of an op's texts that still need to be killed or explained."""
        progress(f"the survivors, in {trial.subject.op.label}")
        sources = {*sources_of(trial.subject.op, trial.subject.library).values()}
        return {x for each in trials for x in each.unexplained(sources)}

    # The cheapest trials come first, since a shared text's mutants mostly die in some op's.
    for trial in trials:
        progress(f"the mutants of {trial.subject.op.label}")
        trial.run_cases(lambda _: True)
    for trial in others:
        if mutants := left(trial):
            trial.run_cases(mutants.__contains__)
    for trial in trials:
        progress(f"the longer search, in {trial.subject.op.label}")
        trial.search(searched)
        trial.run_everywhere({*trial.unexplained()})
        trial.prove()
    for trial in others:
        if mutants := left(trial):
            trial.search(searched, mutants.__contains__)
            trial.run_everywhere(mutants)
    return [trial.score() for trial in trials]


def _other_users(subjects: Sequence[Subject]) -> Iterator[Subject]:
    for first in subjects[:1]:
        chosen = {each.op.label for each in subjects}
        others = (op for op in with_domains(first.op.home()) if op.label not in chosen)
        yield from (x for op in others if (x := Subject(op, first.library)).is_mutated)


def _is_outside(known: set[Mutant], is_wanted: Callable[[Mutant], bool], mutant: Mutant) -> bool:
    return mutant not in known and is_wanted(mutant)


class _Trial:
    """The mutants of one op. `killed` is shared with the other ops."""

    def __init__(self, subject: Subject, killed: set[Mutant]) -> None:
        self.subject, self._killed = subject, killed
        self._met, self._equivalent, self._found = set[Mutant](), set[Mutant](), list[Case]()
        self._alive: dict[Mutant, dict[Form, None]] = {}
        """The forms in which each mutant has survived the cases."""
        self._is_waived = cache(partial(waivers.is_waived, subject))

    @cached_property
    def _forms(self) -> list[Form]:
        return [*forms_of(self.subject)] if self.subject.is_mutated else []

    @cached_property
    def _coverages(self) -> dict[bytes, Coverage]:
        return explore(self.subject) if self._forms else {}

    def run_cases(self, is_wanted: Callable[[Mutant], bool]) -> None:
        """Runs the mutants in the rules' forms, and in any other that is the first to have them.

        An op with few forms, or an elementwise one, runs them in all.
        """
        for goal in (goal for each in self._coverages.values() for goal in each.best):
            if isinstance(goal.outcome, bool):
                self._killed.add(Mutant(goal.source, goal.span, UNTAKEN[goal.outcome]))
        is_cheap = self.subject.op.elementwise or len(self._forms) <= _FEW_FORMS
        for form in self._forms:
            is_new = partial(_is_outside, {*self._alive}, is_wanted)
            self._on_cases(form, is_wanted if is_cheap or form.is_chosen else is_new)

    def run_everywhere(self, mutants: set[Mutant]) -> None:
        """Runs some mutants in every form."""
        for form in self._forms:
            if mutants - self._killed:
                self._on_cases(form, mutants.__contains__)

    def _on_cases(self, form: Form, is_wanted: Callable[[Mutant], bool]) -> None:
        for mutant in self._survivors_of(stages.on_cases, form, is_wanted):
            self._alive.setdefault(mutant, {})[form] = None

    def search(
        self, searched: set[Mutant], is_wanted: Callable[[Mutant], bool] = lambda _: True
    ) -> None:
        """Gives the survivors the longer search, in the rules' forms or else in their first.

        A waived mutant gets it in only one form of one op. `searched` has those that have had it.
        """
        due = {*filter(is_wanted, self._survivors())} - searched
        searched.update(filter(self._is_waived, due))
        for form in self._forms:
            first = {x for x in due if form is next(iter(self._alive[x]))}
            later = {x for x in due - searched if form.is_chosen and form in self._alive[x]}
            here = first | later
            if here - self._killed:
                self._survivors_of(stages.at_length, form, here.__contains__)

    def prove(self) -> None:
        """Finds the survivors that equal the original in every form. A map's may die instead."""
        due = {*self._survivors()} if self.subject.op.elementwise else {*self.unexplained()}
        for form in self._forms:
            if here := {each for each in due - self._killed if form in self._alive[each]}:
                due -= self._survivors_of(stages.by_proof, form, here.__contains__)
        self._equivalent = due - self._killed

    def _survivors_of(
        self, stage: Stage, form: Form, is_wanted: Callable[[Mutant], bool]
    ) -> set[Mutant]:
        """Runs a stage, notes what it kills, and returns the wanted mutants that survive it."""
        killed, coverage = self._killed, self._coverages.get(form.key, Coverage([]))
        record = stages.run(stage, form, coverage, lambda x: x not in killed and is_wanted(x))
        verdicts = record.verdicts.items()
        self._met.update(x for x, known in verdicts if known is not Verdict.ABSENT)
        killed.update(x for x, known in verdicts if known is Verdict.KILLED)
        self._found += (each for each in record.killers if each not in self._found)
        return {x for x, known in verdicts if known is Verdict.SURVIVED and is_wanted(x)}

    def _survivors(self) -> list[Mutant]:
        alive = self._alive.keys() - self._killed - self._equivalent
        return sorted(alive, key=lambda each: (each.source.name, each.span, each.change))

    def unexplained(self, sources: Container[Source] | None = None) -> list[Mutant]:
        """Returns the survivors that have no waiver, in all of the op's texts or in some."""
        found = (x for x in self._survivors() if sources is None or x.source in sources)
        return [each for each in found if not self._is_waived(each)]

    def score(self) -> Score:
        """Returns the outcomes. A branch that is taken both ways is not counted as a mutant."""
        killed, unexplained = self._met & self._killed, self.unexplained()
        rejected = waivers.rejections(self.subject, self._met, killed) if self._met else ()
        return Score(
            [each for each in killed if each.change not in UNTAKEN.values()],
            [*self._equivalent - killed],
            [each for each in self._survivors() if each not in unexplained],
            unexplained,
            [*rejected],
            self._found,
        )
