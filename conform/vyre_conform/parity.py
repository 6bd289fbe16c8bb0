"""Parity: a backend must give the bytes of an op's reference and goldens, in every form."""

import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

import vyre
from vyre.backends import selection
from vyre.backends.reference import ReferenceBackend
from vyre.errors import TooLarge, Unsupported
from vyre.frontend.settings import find_variant, variants_for
from vyre.ir import Program
from vyre.ir.passes.debugging import without_debugging
from vyre.ir.types import INTEGERS, Lanes
from vyre.plan.forms import Form, best_form, within_limits
from vyre.spec.definition import Setting
from vyre_conform import cases
from vyre_conform.cases import Case, Outcome, goldens, witnesses
from vyre_conform.cases.comparison import agree, difference, error
from vyre_conform.cases.domains import as_operands
from vyre_conform.cases.examples import wrong_examples
from vyre_conform.cases.shrinking import shrunk
from vyre_conform.errors import BackendFailure
from vyre_conform.reference import Reference, Refused
from vyre_conform.search.sweeps import is_accepted, swept_cases
from vyre_conform.subject import LENGTHS, Subject

T = TypeVar("T")
Remedy = Literal["keys", "freeze"]
MOST_COMBINATIONS = 64
_WINDOWED = 40
"""How many of the swept cases also run in windows."""
_WITHOUT_REFERENCE = 8
"""The interpreter, which is slow, stands in for a missing reference in one swept case of these."""
_SHORT_LENGTHS = (0, 1, 257)


@dataclass(frozen=True)
class Mismatch:
    """A wrong outcome, with the case that shows it."""

    message: str
    case: Case | None = None
    check: Literal["parity", "golden"] = "parity"
    remedy: Remedy | None = None
    """Where the op is not at fault: whether its answer keys are wrong, or have yet to be frozen."""


@dataclass
class Parity:
    """What was run for one op, and what went wrong."""

    reference: Reference | None
    cases: int = 0
    goldens: int = 0
    mismatches: list[Mismatch] = field(default_factory=list)
    declined: str | None = None
    """Why the backend would not run the op under some of its settings."""
    worst: int = 0
    """The greatest error, in ULP, of those that the op allows."""

    @property
    def oracle(self) -> str:
        """What the op was compared with. The interpreter checks only the lowering."""
        return "reference" if self.reference else "interpreter"

    def compare(
        self, op: vyre.OpSpec, case: Case, actual: Outcome, expected: Outcome
    ) -> str | None:
        """Counts a case. If its outcome is wrong, returns a description of the difference."""
        self.cases += 1
        if (ulp := error(op, self.reference, case, actual, expected)) > (op.ulp or 0):
            return difference(op, self.reference, case, actual, expected)
        self.worst = max(self.worst, int(ulp))
        return None


def check_parity(
    backend: vyre.Backend,
    subject: Subject,
    *,
    everywhere: Sequence[dict[str, Setting]] | None = None,
    samples: int = 0,
    alone: bool = False,
    exhaustive: bool = False,
    swept: Sequence[dict[str, Setting]] = (),
    every_golden: bool = True,
) -> Parity:
    """Runs every form of an op in each of the settings, which by default change one at a time.

    Unless it is `exhaustive`, an op with over MOST_COMBINATIONS of settings gets every form for
    each value of each setting, and in the other combinations the form that a call would run.
    The settings in `swept` also get the cases that come from the op's programs. An elementwise op
    also gets a case of `samples` random operands. Only the first mismatch of each
    choice of settings is kept. A variant for a CPU or for hardware floats runs on the backend cpu,
    and one for tensor cores on the interpreter, unless this backend has those too; with `alone`,
    it is left out instead. The reference is held to `every_golden`, or to those of these settings.
    """
    everywhere = everywhere or cases.specialisations(subject.op, exhaustive=False)
    covering, trials = cases.covering_settings(subject.op, MOST_COMBINATIONS), []
    for settings in everywhere:
        if exhaustive or settings in (*covering, *swept):
            forms = _forms(backend, subject.op, settings)
            forms = [each for each in forms if not (alone and each.elsewhere)]
            trials.append(_Trial(settings, forms, samples=samples, swept=settings in swept))
        else:
            trials.append(_as_called(backend, subject.op, settings))
    return _run(backend, subject, trials, every_golden=every_golden)


def check_sample(backend: vyre.Backend, subject: Subject) -> Parity:
    """Makes every kind of check that `check_parity` makes, but compiles few programs.

    The backend runs the default settings in each variant that this op does not share with an
    earlier one. One other choice of settings runs short cases in another workgroup size: on the
    backend for a map of integers, and otherwise on the interpreter. That also runs the variants
    for other GPUs, and the goldens of an elementwise op in every type.
    """
    op = subject.op
    default, other = sampled_settings(op)
    forms = _forms(backend, op, default)
    variants = [each for each in forms if not each.size and not _is_repeated(op, each.variant)]
    sizes = [each for each in forms if each.size and not each.variant]
    has_windows = bool(op.window or op.staged) and not op.shaped
    lengths = (*_SHORT_LENGTHS, 3, 4095, *[max(LENGTHS)] * has_windows)
    own = [each for each in variants if not each.elsewhere]
    is_light = cases.is_map(op) and {*cases.input_types(op, other)} <= {*INTEGERS}
    resized = _pick(op, sizes or forms[:1])._replace(elsewhere=None if is_light else "reference")
    trials = [
        _Trial(default, own, lengths, through_runtime=has_windows or op.elementwise),
        _Trial(other, [resized], _SHORT_LENGTHS, through_runtime=False),
    ]
    for form in (each for each in variants if each.elsewhere):
        variant = find_variant(op, form.variant)
        moved = form._replace(elsewhere="cpu" if variant and variant.is_for_cpus else "reference")
        trials.append(_Trial(default, [moved], _SHORT_LENGTHS, through_runtime=False))
    trials += [
        _Trial(each, [_Form(elsewhere="reference")], lengths=(), through_runtime=False)
        for each in (cases.covering_settings(op) if op.elementwise else ())
    ]
    return _run(backend, subject, trials)


def sampled_settings(op: vyre.OpSpec) -> tuple[dict[str, Setting], dict[str, Setting]]:
    """Returns an op's default settings, and another choice if it has one."""
    default, *others = cases.specialisations(op, exhaustive=False)
    return default, _pick(op, others or [default])


def check_goldens(
    backend: vyre.Backend, subject: Subject, everywhere: Sequence[dict[str, Setting]]
) -> Parity:
    """Runs an op's examples, and its goldens in each of the settings in the form of a call."""
    trials = [_as_called(backend, subject.op, each)._replace(lengths=()) for each in everywhere]
    return _run(backend, subject, trials)


def check_cases(backend: vyre.Backend, subject: Subject, found: Iterable[Case]) -> Parity:
    """Runs some cases in each variant."""
    op, report = subject.op, Parity(subject.reference)
    for each in _answered(op, subject.reference, found):
        forms = [x for x in _forms(backend, op, each[0].settings) if not x.size]
        if mismatch := _in_each_form(
            backend, op, _Trial(dict(each[0].settings), forms), [each], report
        ):
            report.mismatches.append(mismatch)
            break
    return report


class _Form(NamedTuple):
    """A variant and a workgroup size. None means the op's own."""

    variant: str | None = None
    size: int | None = None
    elsewhere: str | None = None
    """The name of the backend that runs it, if that is not the one under test."""

    def __str__(self) -> str:
        variant = f", in variant {self.variant}" if self.variant else ""
        return variant + (f", in workgroups of {self.size}" if self.size else "")


class _Trial(NamedTuple):
    """What to run for one choice of settings, in addition to its goldens."""

    settings: dict[str, Setting]
    forms: Sequence[_Form]
    lengths: Sequence[int] = LENGTHS
    """Those of the seeded cases. With none, the witnesses and examples are left out too."""
    through_runtime: bool = True
    """Whether to call the op with constant operands, and in windows."""
    samples: int = 0
    swept: bool = False


def _as_called(backend: vyre.Backend, op: vyre.OpSpec, settings: dict[str, Setting]) -> _Trial:
    form = best_form(op, tuple(sorted(settings.items())), _limits(backend))
    return _Trial(settings, [_Form(*form)], through_runtime=False)


def _pick(op: vyre.OpSpec, choices: Sequence[T]) -> T:
    """Chooses by a hash of the op's name, so that the ops of a family cover different choices."""
    return choices[zlib.crc32(op.label.encode()) % len(choices)]


def _is_repeated(op: vyre.OpSpec, name: str | None) -> bool:
    """Returns whether the op shares a variant with an earlier op, or only passes it on."""
    if (variant := find_variant(op, name)) is None:
        return False
    if variant.only_passes_on:
        return True
    earlier = takewhile(lambda each: each.key != op.key, op.catalog.specs() if op.catalog else ())
    sharing = (each for each in earlier if variant in each.variants and not each.replaced_by)
    return any(variant in variants_for(each, each.settle({})) for each in sharing)


def _run(
    backend: vyre.Backend, subject: Subject, trials: Sequence[_Trial], *, every_golden: bool = False
) -> Parity:
    """Runs the trials. The reference is held to their goldens, or else to `every_golden`."""
    op, report = subject.op, Parity(subject.reference)
    tried = {frozenset(trial.settings.items()) for trial in trials}
    frozen = _load_goldens(
        subject, report, lambda case: every_golden or frozenset(case.settings.items()) in tried
    )
    for trial in trials:
        try:
            if mismatch := _first_mismatch(backend, subject, trial, frozen, report):
                report.mismatches.append(mismatch)
        except Unsupported as refusal:
            report.declined = refusal.problem
    if not report.mismatches and not report.declined:
        with vyre.use(backend):
            report.mismatches += map(Mismatch, wrong_examples(op))
    return report


def _first_mismatch(
    backend: vyre.Backend,
    subject: Subject,
    trial: _Trial,
    frozen: Sequence[goldens.Golden],
    report: Parity,
) -> Mismatch | None:
    op, reference, settings = subject.op, subject.reference, trial.settings
    tried = subject.cases(settings, trial.lengths) if trial.lengths else []
    if trial.samples and cases.is_map(op):
        tried += cases.make_cases(op, reference, settings, [trial.samples], 1)
    fresh = [(each, _expect(op, reference, each), "") for each in tried]
    derived = [each for each in subject.reaching if each.settings == settings]
    if trial.swept:
        usual = (x.variant for x in trial.forms if not x.size)
        programs = [op.program(variant=x, workgroup_size=None, **settings) for x in usual]
        derived += swept_cases(subject, settings, programs)[
            :: 1 if reference else _WITHOUT_REFERENCE
        ]
    answered = [*_answered(op, reference, derived)]
    kept = [
        (g.case, g.outcome, f", of {_short(g.path)}") for g in frozen if g.case.settings == settings
    ]
    report.goldens += len(kept)
    mismatch = _in_each_form(backend, op, trial, [*kept, *answered, *fresh], report)
    if trial.through_runtime:
        mismatch = mismatch or _with_constants(backend, op, settings, report)
        if op.window or op.staged or op.shaped:
            mismatch = mismatch or _in_windows(backend, op, fresh, report, 1)
            few = [
                x
                for x in answered
                if cases.WINDOW_BYTES // 4 <= x[0].nbytes <= 5 * cases.WINDOW_BYTES
            ]
            mismatch = mismatch or _in_windows(backend, op, few, report, _WINDOWED)
    return mismatch


def _answered(
    op: vyre.OpSpec, reference: Reference | None, derived: Iterable[Case]
) -> Iterator[tuple[Case, Outcome, str]]:
    """Yields the cases with their outcomes, but none so unusual that the reference fails on it."""
    for case in derived:
        with suppress(vyre.VyreError):
            yield case, _expect(op, reference, case), ""


def _least_failure(
    runner: vyre.Backend, op: vyre.OpSpec, program: Program, case: Case, reference: Reference | None
) -> tuple[Case, str] | None:
    """Returns the shrunk case, and how it fails. It returns None if it fails only now and then."""

    def fault(each: Case) -> str | None:
        if not is_accepted(op, program, each):
            return None
        with suppress(vyre.VyreError):
            outcomes = cases.dispatch(runner, op, program, each), _expect(op, reference, each)
            if not agree(op, reference, each, *outcomes):
                return difference(op, reference, each, *outcomes)
        return None

    how = fault(least := shrunk(op, case, lambda each: bool(fault(each))))
    return (least, how) if how else None


def _in_each_form(
    backend: vyre.Backend,
    op: vyre.OpSpec,
    trial: _Trial,
    tried: Sequence[tuple[Case, Outcome, str]],
    report: Parity,
) -> Mismatch | None:
    """Runs each case in each form. A case comes with its outcome, and its golden file's name."""
    for form in _held(backend, op, trial):
        program = op.program(variant=form.variant, workgroup_size=form.size, **trial.settings)
        runner = selection.resolve(form.elsewhere) if form.elsewhere else backend
        for case, expected, golden in tried:
            try:
                actual = cases.dispatch(runner, op, program, case)
            except BackendFailure as crash:
                return Mismatch(f"fails{form}, because {crash.problem}", case)
            if how := report.compare(op, case, actual, expected):
                if golden:
                    return Mismatch(f"{how}{golden}{form}", case, "golden")
                case, how = _least_failure(runner, op, program, case, report.reference) or (
                    case,
                    how,
                )
                return Mismatch(f"{how}{form}", case)
    return None


def _expect(op: vyre.OpSpec, reference: Reference | None, case: Case) -> Outcome:
    if reference:
        return cases.expect(op, reference, case)
    program = without_debugging(cases.program_of(op, case.settings))
    return cases.dispatch(ReferenceBackend(), op, program, case)


def _short(golden: Path) -> str:
    return Path(*golden.parts[-4:]).as_posix()


def _limits(backend: vyre.Backend) -> vyre.Limits:
    return getattr(backend, "limits", vyre.Limits())


def _held(backend: vyre.Backend, op: vyre.OpSpec, trial: _Trial) -> Iterator[_Form]:
    """Yields the forms in sizes that the backend can hold, and no variant that is too large."""
    settings = tuple(sorted(trial.settings.items()))
    for form in trial.forms:
        limits = vyre.Limits() if form.elsewhere else _limits(backend)
        if held := within_limits(op, settings, Form(form.variant, form.size), limits):
            yield form._replace(size=held.group_size)
        elif not form.variant:
            yield form


def _stand_in(lacking: Set[str]) -> str | None:
    """Returns the backend that runs a variant for one that lacks some of its hardware."""
    return "reference" if "tensor_cores" in lacking else "cpu" if lacking else None


def _forms(backend: vyre.Backend, op: vyre.OpSpec, settings: Mapping[str, Setting]) -> list[_Form]:
    """Returns each variant, at its own workgroup size and at the others that must agree."""
    forms = [_Form()] + [
        _Form(each.name, elsewhere=_stand_in(each.hardware - _limits(backend).features))
        for each in variants_for(op, settings)
    ]
    return [
        form._replace(size=size)
        for form in forms
        for size in (None, *op.sizes_of(find_variant(op, form.variant))[1:])
    ]


def _load_goldens(
    subject: Subject, report: Parity, wanted: Callable[[Case], bool]
) -> list[goldens.Golden]:
    """Returns the wanted goldens, and reports any missing, damaged or not the reference's.

    An approximate golden holds the reference to the op's former bound, and gets its exact outcome.
    """
    op, reference = subject.op, subject.reference

    def fail(message: str, case: Case | None = None, remedy: Remedy = "keys") -> None:
        report.mismatches.append(Mismatch(message, case, "golden", remedy))

    try:
        frozen = goldens.load(op, subject.library)
    except vyre.VyreError as fault:
        fail(f"has a bad golden: {fault.problem}")
        return []
    chosen = [each for each in frozen if wanted(each.case)]
    if reference is None:
        return [each for each in chosen if not each.is_approximate]
    for k, golden in enumerate(chosen):
        today = cases.expect(op, reference, golden.case)
        then = replace(op, ulp=op.former_ulp, ulp_of="its scale") if golden.is_approximate else op
        if not agree(then, reference, golden.case, today, golden.outcome):
            how = difference(then, reference, golden.case, today, golden.outcome)
            fail(f"has a reference that {how}, of {_short(golden.path)}", golden.case)
            break
        if golden.is_approximate:
            chosen[k] = replace(golden, outcome=today)
    if goldens.uncovered(op, frozen) and not goldens.is_newer_than_pack(op, subject.library):
        fail("lacks goldens", remedy="freeze")
    return chosen


class _WithLiterals(vyre.Compiled[..., Any]):
    """Compiles every constant into the program, whether or not it is written in the function."""

    _literals = staticmethod(lambda values: lambda scalar: True)


def _with_constants(
    backend: vyre.Backend, op: vyre.OpSpec, settings: Mapping[str, Setting], report: Parity
) -> Mismatch | None:
    """Runs the op with its last operand as a literal, which optimisers and drivers then fold."""
    if not op.elementwise or len(op.inputs) < 2:
        return None
    *types, last = cases.input_types(op, settings)
    data = as_operands(op, witnesses.operands(types, 64, op.boundary_values))
    special = (-0.0, math.nan) if last.floating else (1 << last.bits - 1,)
    values = witnesses.numbers(last, (0, 1, -1, last.bits, *special))
    values = as_operands(op, [*data, values])[-1]
    named = Case(settings, ()).arguments(op)

    def case_of(value: Lanes) -> Case:
        return Case(settings, ()).holding([*data, np.full(len(data[0]), value)])

    for value in values if op.checks_elements(settings) else ():
        if isinstance(expected := _expect(op, report.reference, case_of(value)), Refused):
            values = values[values != value]
            with vyre.use(backend):
                if cases.call(op, [*data, value], named) != expected:
                    return Mismatch(f"does not refuse the constant {value}", case_of(value))

    @_WithLiterals
    def with_each(*arrays: vyre.Array) -> list[vyre.Array]:
        return [op(*arrays, value, **named) for value in values]

    try:
        with vyre.use(backend):
            results = with_each(*data)
    except BackendFailure as crash:
        problem = f"fails with its last operand a constant, because {crash.problem}"
        return Mismatch(problem, case_of(values[0]))
    for value, result in zip(values, results, strict=True):
        expected = _expect(op, report.reference, case := case_of(value))
        on_host = result.numpy() if isinstance(result, vyre.Array) else result
        if how := report.compare(op, case, (on_host.tobytes(),), expected):
            return Mismatch(f"{how}, the last a constant", case)
    return None


def _in_windows(
    backend: vyre.Backend,
    op: vyre.OpSpec,
    tried: Sequence[tuple[Case, Outcome, str]],
    report: Parity,
    most: int,
) -> Mismatch | None:
    """Runs the largest valid cases that the runtime can split. Only this exercises the carries."""
    narrow = cases.with_small_bindings(backend)
    good = [each for each in tried if not isinstance(each[1], Refused)]
    for case, expected, _ in sorted(good, key=lambda each: each[0].nbytes)[::-1]:
        try:
            with vyre.use(narrow):
                results = cases.call(op, case.arrays(op), case.arguments(op))
        except TooLarge:
            continue
        except BackendFailure as crash:
            return Mismatch(f"fails in windows, because {crash.problem}", case)
        actual = results if isinstance(results, Refused) else tuple(r.tobytes() for r in results)
        if how := report.compare(op, case, actual, expected):
            return Mismatch(f"{how}, in windows", case)
        if not (most := most - 1):
            break
    return None
