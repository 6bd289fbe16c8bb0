"""Parity: a backend gives the bytes of an op's reference and goldens, in every form of the op."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

import vyre
from vyre.backends.reference import ReferenceBackend
from vyre.errors import TooLarge, Unsupported
from vyre.frontend.programs import variants_for
from vyre.ir import Program
from vyre.ir.types import Lanes
from vyre.spec.definition import Setting
from vyre_conform import cases
from vyre_conform.cases import Case, Outcome, goldens, witnesses
from vyre_conform.cases.comparison import agree, difference, error
from vyre_conform.cases.domains import as_operands
from vyre_conform.cases.examples import wrong_examples
from vyre_conform.errors import BackendFailure
from vyre_conform.reference import Reference, Refused
from vyre_conform.subject import Subject


@dataclass(frozen=True)
class Mismatch:
    """A wrong outcome, with the case that shows it."""

    message: str
    case: Case | None = None
    check: Literal["parity", "golden"] = "parity"
    in_the_keys: bool = False
    """Whether the goldens or the reference are at fault, and not the op."""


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
        """For an op with no reference it is the interpreter, which checks only the lowering."""
        return "reference" if self.reference else "interpreter"

    def compare(
        self, op: vyre.OpSpec, case: Case, actual: Outcome, expected: Outcome
    ) -> str | None:
        """Counts a case, and says how its outcome is wrong, if it is."""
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
) -> Parity:
    """By default, settings change one at a time. Each keeps its first mismatch only.

    An elementwise op also gets a case of that many random `samples`.
    """
    op, reference = subject.op, subject.reference
    report = Parity(reference)
    frozen = _check_goldens(subject, report)
    for settings in everywhere or cases.specialisations(op, exhaustive=False):
        tried = subject.cases(settings)
        if samples and cases.is_map(op):
            tried += cases.make_cases(op, reference, settings, [samples], 1)
        fresh = [(each, _expect(op, reference, each), "") for each in tried]
        kept = [
            (g.case, g.outcome, f", of {g.path.name}")
            for g in frozen
            if g.case.settings == settings
        ]
        report.goldens += len(kept)
        try:
            mismatch = _in_each_form(backend, op, settings, [*kept, *fresh], report)
            mismatch = mismatch or _with_constants(backend, op, settings, report)
            if (op.window or op.staged or op.shaped) and not mismatch:
                mismatch = _in_windows(backend, op, [each[:2] for each in fresh], report)
        except Unsupported as refusal:
            report.declined, mismatch = refusal.problem, None
        if mismatch:
            report.mismatches.append(mismatch)
    if not report.mismatches and not report.declined:
        with vyre.use(backend):
            report.mismatches += map(Mismatch, wrong_examples(op))
    return report


def _in_each_form(
    backend: vyre.Backend,
    op: vyre.OpSpec,
    settings: Mapping[str, Setting],
    tried: Sequence[tuple[Case, Outcome, str]],
    report: Parity,
) -> Mismatch | None:
    """Each case comes with its outcome, and with the golden that says so, if one does."""
    for form, program in _forms(op, settings):
        for case, expected, golden in tried:
            try:
                actual = cases.dispatch(backend, op, program, case)
            except BackendFailure as crash:
                return Mismatch(f"fails{form}, because {crash.problem}", case)
            if how := report.compare(op, case, actual, expected):
                return Mismatch(f"{how}{golden}{form}", case, "golden" if golden else "parity")
    return None


def _expect(op: vyre.OpSpec, reference: Reference | None, case: Case) -> Outcome:
    if reference:
        return cases.expect(op, reference, case)
    return cases.dispatch(ReferenceBackend(), op, cases.program_of(op, case.settings), case)


def _forms(op: vyre.OpSpec, settings: Mapping[str, Setting]) -> Iterator[tuple[str, Program]]:
    """Each variant, at its own workgroup size and at the others that must give the same."""
    for variant in (None, *(each.name for each in variants_for(op, settings))):
        for size in (None, *((1, 64) if op.elementwise else op.other_sizes)):
            form = f", in variant {variant}" if variant else ""
            form += f", in workgroups of {size}" if size else ""
            yield form, op.program(variant=variant, workgroup_size=size, **settings)


def _check_goldens(subject: Subject, report: Parity) -> list[goldens.Golden]:
    """The goldens, once the reference has been held to them."""
    op, reference = subject.op, subject.reference

    def fail(message: str, case: Case | None = None) -> None:
        report.mismatches.append(Mismatch(message, case, "golden", in_the_keys=True))

    try:
        frozen = goldens.load(op, subject.library)
    except vyre.VyreError as fault:
        fail(f"has a bad golden: {fault.problem}")
        return []
    if reference is None:
        return frozen
    for golden in frozen:
        today = cases.expect(op, reference, golden.case)
        if not agree(op, reference, golden.case, today, golden.outcome):
            how = difference(op, reference, golden.case, today, golden.outcome)
            fail(f"has a reference that {how}, of {golden.path.name}", golden.case)
            break
    if goldens.uncovered(op, frozen) and not goldens.is_newer_than_pack(op, subject.library):
        fail("lacks goldens, which `vyre freeze` writes")
    return frozen


def _with_constants(
    backend: vyre.Backend, op: vyre.OpSpec, settings: Mapping[str, Setting], report: Parity
) -> Mismatch | None:
    """The last operand as a literal of the program, which optimisers and drivers then fold."""
    *types, last = cases.input_types(op, settings)
    if not op.elementwise or not types:
        return None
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

    @vyre.compile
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
    backend: vyre.Backend, op: vyre.OpSpec, tried: Sequence[tuple[Case, Outcome]], report: Parity
) -> Mismatch | None:
    """The largest good case that the runtime can cut up, which alone exercises an op's carries."""
    narrow = cases.with_small_bindings(backend)
    good = [each for each in tried if not isinstance(each[1], Refused)]
    for case, expected in sorted(good, key=lambda each: sum(map(len, each[0].inputs)))[::-1]:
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
        break
    return None
