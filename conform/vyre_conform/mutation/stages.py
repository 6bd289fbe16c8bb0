"""The three trials of a mutant in one form: the cases, a longer search, and a proof."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import islice

import numpy as np

from vyre import cache, ir
from vyre.backends.cpu.threads import FUEL
from vyre_conform.cases import Case, input_types, is_map, make_cases
from vyre_conform.cases.shrinking import halves
from vyre_conform.laws.verdicts import can_prove
from vyre_conform.mutation.mutants import Mutant
from vyre_conform.mutation.running import Call, Runner
from vyre_conform.mutation.schemata import schemata
from vyre_conform.search.coverage import Coverage, near
from vyre_conform.search.draws import Draws
from vyre_conform.search.forms import Form
from vyre_conform.search.sweeps import is_accepted
from vyre_conform.subject import LENGTHS

_SEARCHED_ELEMENTS = 1 << 17
_SEARCHED_CASES = 300
_DRAWS, _LONG = 100, 300_007
_SEARCHED_STEPS = 4 * FUEL
"""A new case that takes longer is left out, since every survivor would run it."""
_INTERPRETED_BYTES = 1 << 15


class Verdict(Enum):
    """What became of a mutant in one form."""

    ABSENT = auto()
    """It does not compile, or changes no code that can run."""
    KILLED = auto()
    SURVIVED = auto()
    EQUIVALENT = auto()


@dataclass
class Record:
    """What one stage has found in one form. It grows as more mutants are asked for."""

    verdicts: dict[Mutant, Verdict | None] = field(default_factory=dict)
    """Every mutant of the form, with None for those that have not been tried."""
    killers: list[Case] = field(default_factory=list)
    """The new cases that have killed a mutant."""


Stage = Callable[[Form, Coverage, Runner, list[Case]], Iterator[tuple[Mutant, Verdict]]]


def run(
    stage: Stage, form: Form, coverage: Coverage, is_wanted: Callable[[Mutant], bool]
) -> Record:
    """Returns a stage's record for a form, in which every wanted mutant has a verdict."""
    key = f"{stage.__name__} {can_prove()}".encode() + form.key
    record: Record = pickle.loads(kept) if (kept := cache.load("mutants", key)) else Record()
    verdicts, met = record.verdicts, set[Mutant]()
    if kept and not any(is_wanted(each) for each, known in verdicts.items() if not known):
        return record

    def is_due(mutant: Mutant) -> bool:
        met.add(mutant)
        return not verdicts.get(mutant) and is_wanted(mutant)

    for schema in [*schemata(form, is_due)]:
        verdicts.update(stage(form, coverage, Runner(form.subject.op, schema), record.killers))
    for each in met:
        verdicts[each] = verdicts.get(each) or (Verdict.ABSENT if is_wanted(each) else None)
    cache.store("mutants", key, pickle.dumps(record))
    return record


def on_cases(
    form: Form, coverage: Coverage, runner: Runner, _: list[Case]
) -> Iterator[tuple[Mutant, Verdict]]:
    """Runs each mutant on the op's cases, first on those that reach something new."""
    first = coverage.cases()
    calls = [*runner.calls(first), *runner.calls(x for x in form.cases() if x not in first)]
    for mutant in runner.schema.numbers:
        yield mutant, Verdict.KILLED if runner.killer(mutant, calls) else Verdict.SURVIVED


def at_length(
    form: Form, coverage: Coverage, runner: Runner, killers: list[Case]
) -> Iterator[tuple[Mutant, Verdict]]:
    """Runs each mutant on many new cases, and then on the checking interpreter."""
    subject, rng = form.subject, np.random.default_rng(1)
    op, parents = subject.op, [*coverage.cases(), *subject.cases(form.settings)]
    count = 2 if is_map(op) else _SEARCHED_CASES
    new = [near(form, parents, _SEARCHED_ELEMENTS, rng) for _ in range(count)]
    if not is_map(op):
        lengths = np.exp(rng.uniform(0, 9, _SEARCHED_CASES // 10)).astype(int).tolist()
        new += make_cases(op, subject.reference, form.settings, lengths, 1)
        draws = Draws(subject, form.settings, [form.plain()])
        drawn = (x for _ in range(_DRAWS) for x in draws.drawn(draws.sizing))
        new += (x for x in (*drawn, *draws.long(_LONG)) if is_accepted(op, form.plain(), x))
    calls = [each for each in runner.calls(new) if each.steps <= _SEARCHED_STEPS]
    seeded = make_cases(op, subject.reference, form.settings, LENGTHS[:1], 0)
    # The case that `valid` makes follows the random one, which the op may refuse at once.
    is_repaired = bool(subject.reference and subject.reference.valid)
    usual = [] if op.elementwise else runner.calls([*islice(seeded, 1 + is_repaired)][-1:])[-1:]
    for mutant in runner.schema.numbers:
        if call := runner.killer(mutant, calls):
            killers.append(_least(runner, mutant, call))
        is_killed = call or (
            not op.elementwise
            and runner.has_hazard(mutant, [*usual, *runner.calls(_reaching(coverage, mutant))[:1]])
        )
        if not is_killed and mutant.change == "dropped barrier":
            is_killed = runner.differs_alone(mutant, calls)
        yield mutant, Verdict.KILLED if is_killed else Verdict.SURVIVED


def _least(runner: Runner, mutant: Mutant, call: Call) -> Case:
    """Returns the case of a call that kills a mutant, and for a map only the element that does."""
    op, case = runner.op, call.case
    while is_map(op) and (parts := halves(op, case)):
        case = parts[0] if runner.killer(mutant, runner.calls(parts[:1])) else parts[1]
    return case


def _reaching(coverage: Coverage, mutant: Mutant) -> list[Case]:
    """Returns a case that takes the last branch above a mutant, and so is likely to reach it."""
    goals = (x for x in coverage.best if x.source == mutant.source and x.outcome is True)
    goal = max((x for x in goals if x.span <= mutant.span), key=lambda x: x.span, default=None)
    return [coverage.best[goal]] if goal and coverage.best[goal].nbytes < _INTERPRETED_BYTES else []


def by_proof(
    form: Form, _: Coverage, runner: Runner, killers: list[Case]
) -> Iterator[tuple[Mutant, Verdict]]:
    """Has the optimiser or Z3 show a mutant equivalent, or Z3 find operands that kill it."""
    optimised = ir.optimise(runner.original)
    for mutant in runner.schema.numbers:
        program = runner.schema.alone(mutant)
        if ir.optimise(program) == optimised:
            yield mutant, Verdict.EQUIVALENT
        else:
            yield (
                mutant,
                _solved(form, runner, mutant, program, killers)
                if can_prove()
                else Verdict.SURVIVED,
            )


def _solved(
    form: Form, runner: Runner, mutant: Mutant, program: ir.Program, killers: list[Case]
) -> Verdict:
    from vyre_conform.mutation import equivalence

    op = form.subject.op
    if is_map(op) and not mutant.source.name.startswith("requirements"):
        match equivalence.kernels_differ(op, runner.original, program):
            case False:
                return Verdict.EQUIVALENT
            case list(operands):
                pairs = zip(operands, input_types(op, form.settings), strict=True)
                case = Case(form.settings, tuple(x.to_bytes(t.size, "little") for x, t in pairs))
                if runner.killer(mutant, runner.calls([case])):
                    killers.append(case)
                    return Verdict.KILLED
    is_equal = equivalence.functions_are_equal(runner.original, program)
    return Verdict.EQUIVALENT if is_equal else Verdict.SURVIVED
