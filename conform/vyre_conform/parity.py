"""Parity: a backend gives the bytes of an op's reference and goldens, in every form of the op."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

import vyre
from vyre.backends.reference import ReferenceBackend
from vyre.ir import Program
from vyre.lang.definition import Setting
from vyre_conform import cases, goldens, witnesses
from vyre_conform.cases import Case, Outcome
from vyre_conform.library import Library
from vyre_conform.reference import Reference, find_reference

_OTHER_LENGTHS = (0, 1, 3, 257, 4099, 70_001)
_EDGES = 16**3
"""Elements that hold the combinations of three operands' boundary values."""


@dataclass(frozen=True)
class Mismatch:
    """A wrong outcome, with the case that shows it."""

    message: str
    case: Case | None = None


@dataclass
class Parity:
    """What was run for one op, and what went wrong."""

    oracle: str
    """"reference", or "interpreter" for an op that has none, which checks only the lowering."""
    cases: int = 0
    goldens: int = 0
    mismatches: list[Mismatch] = field(default_factory=list)


def check_parity(
    backend: vyre.Backend,
    op: vyre.OpSpec,
    library: Library,
    *,
    exhaustive: bool = False,
    seed: int = 0,
) -> Parity:
    """Unless `exhaustive`, settings change one at a time. Each keeps its first mismatch only."""
    reference = find_reference(op, library)
    report = Parity("reference" if reference else "interpreter")
    frozen = _check_goldens(op, reference, library, report)
    for settings in cases.specialisations(op, exhaustive=exhaustive):
        fresh = [
            (each, _expect(op, reference, each), "")
            for each in _cases(op, reference, settings, seed)
        ]
        kept = [
            (g.case, g.outcome, f", of {g.path.name}")
            for g in frozen
            if g.case.settings == settings
        ]
        report.goldens += len(kept)
        wrong = (
            Mismatch(f"{cases.difference(op, case, actual, expected)}{source}{form}", case)
            for form, program in _forms(op, settings)
            for case, expected, source in (*fresh, *kept)
            if (actual := _counted(report, backend, op, program, case)) != expected
        )
        mismatch = next(wrong, None) or _with_constants(backend, op, reference, settings, report)
        report.mismatches += [mismatch] if mismatch else []
    return report


def _counted(
    report: Parity, backend: vyre.Backend, op: vyre.OpSpec, program: Program, case: Case
) -> Outcome:
    report.cases += 1
    return cases.dispatch(backend, op, program, case)


def _expect(op: vyre.OpSpec, reference: Reference | None, case: Case) -> Outcome:
    if reference:
        return cases.expect(op, reference, case)
    return cases.dispatch(
        ReferenceBackend(), op, op.program(variant=None, workgroup_size=None, **case.settings), case
    )


def _cases(
    op: vyre.OpSpec, reference: Reference | None, settings: Mapping[str, Setting], seed: int
) -> Iterator[Case]:
    yield from cases.make_cases(
        op, reference, settings, (0, 1) if op.elementwise else _OTHER_LENGTHS, seed
    )
    if op.elementwise:
        operands = witnesses.operands(
            cases.input_types(op, settings), _EDGES + 1, op.boundary_values, seed
        )
        yield Case(settings, ()).holding(operands)


def _forms(op: vyre.OpSpec, settings: Mapping[str, Setting]) -> Iterator[tuple[str, Program]]:
    """Each variant, at its own workgroup size and at the others that must give the same."""
    for variant in (None, *(each.name for each in op.variants)):
        for size in (None, *((1, 64) if op.elementwise else op.workgroup_sizes)):
            form = f", in variant {variant}" * bool(variant) + f", in workgroups of {size}" * bool(
                size
            )
            yield form, op.program(variant=variant, workgroup_size=size, **settings)


def _check_goldens(
    op: vyre.OpSpec, reference: Reference | None, library: Library, report: Parity
) -> list[goldens.Golden]:
    """The goldens, once the reference has been held to them."""
    try:
        frozen = goldens.load(op, library)
    except vyre.VyreError as error:
        report.mismatches.append(Mismatch(f"has a bad golden: {error.problem}"))
        return []
    if reference is None:
        return frozen
    for golden in frozen:
        if (today := cases.expect(op, reference, golden.case)) != golden.outcome:
            how = cases.difference(op, golden.case, today, golden.outcome)
            report.mismatches.append(
                Mismatch(f"has a reference that {how}, of {golden.path.name}", golden.case)
            )
            break
    if goldens.uncovered(op, frozen):
        report.mismatches.append(Mismatch("lacks goldens, which `vyre freeze` writes"))
    return frozen


def _with_constants(
    backend: vyre.Backend,
    op: vyre.OpSpec,
    reference: Reference | None,
    settings: Mapping[str, Setting],
    report: Parity,
) -> Mismatch | None:
    """The last operand as a literal of the program, which optimisers and drivers then fold."""
    *types, last = cases.input_types(op, settings)
    if not op.elementwise or not types:
        return None
    data = witnesses.operands(types, 64, op.boundary_values)
    values = [
        last.lanes(last.wrap(value))[0] for value in (0, 1, -1, last.bits, 1 << last.bits - 1)
    ]
    named = Case(settings, ()).arguments(op)

    @vyre.compile
    def with_each(*arrays: vyre.Array) -> list[vyre.Array]:
        return [op(*arrays, value, **named) for value in values]

    with vyre.use(backend):
        results = with_each(*data)
    for value, result in zip(values, results, strict=True):
        case = Case(settings, ()).holding([*data, np.full(len(result), value)])
        report.cases += 1
        if (actual := (result.tobytes(),)) != (expected := _expect(op, reference, case)):
            return Mismatch(
                f"{cases.difference(op, case, actual, expected)}, the last a constant", case
            )
    return None
