"""Runs an op's mutants. For each one, some case of the op must give a different result."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import vyre
from vyre import ir
from vyre.backends.reference import ReferenceBackend
from vyre.backends.reference.checking import CheckingBackend, Hazard
from vyre.cache import remembered, source_digest
from vyre.errors import Location
from vyre.frontend.settings import variants_for
from vyre.ir.reports import meaningful
from vyre.spec.contracts import domain_of
from vyre.spec.definition import BATCHED, MORE, Setting
from vyre_conform.cases import Case, dispatch_with_room, specialisations
from vyre_conform.laws.verdicts import can_prove
from vyre_conform.mutation.mutants import Mutant, estimate_alone, mutants
from vyre_conform.subject import Subject

_SAMPLE = 40
"""The mutants that an op with passes gets for each of its settings. An elementwise op gets all."""
_SAMPLE_OF_A_FUNCTION = 8
"""Those of each form of an elementwise op with an estimate, which has thousands in each type."""

_CORES_TO_SHARE = 4
"""With fewer cores than this, mutants run in this process."""
_DISTINCT = 4
"""How many copies of one change to one line are sampled before any further copies."""
_Call = tuple[list[bytes], vyre.DispatchConfig]


@dataclass
class Score:
    """The outcomes of the mutants that were run."""

    killed: int = 0
    equivalent: int = 0
    survivors: list[list[str]] = field(default_factory=list)
    """The kernel line and the change of each mutant that was neither killed nor equivalent."""


def mutate(subject: Subject) -> Score:
    """Runs an op's mutants, and returns their score, which is cached on disk.

    In a domain, it mutates the domain's own kernel, in its first sample.
    """
    op = subject.op
    if not subject.is_mutated:
        return Score()
    everywhere = specialisations(op, exhaustive=True) if op.elementwise else subject.forms
    forms = [
        (program, [case for case in subject.cases(settings) if not subject.is_long(case)])
        for settings in everywhere
        for program in _programs(subject, settings)
    ]
    sample = (
        None if op.elementwise else _SAMPLE * (1 + len(subject.rules.more_settings)) // len(forms)
    )

    def run() -> bytes:
        score = Score()
        for program, cases in forms:
            is_long = op.elementwise and variants_for(op, cases[0].settings)
            _run(subject, program, cases, _SAMPLE_OF_A_FUNCTION if is_long else sample, score)
        return json.dumps(asdict(score)).encode()

    return Score(**json.loads(remembered("mutants", _fingerprint(subject, forms), run)))


def _programs(subject: Subject, settings: dict[str, Setting]) -> list[ir.Program]:
    """An estimate is mutated alone, since few cases would reach the kernel behind it."""
    op, (own, *variants) = subject.op, subject.programs(settings)
    return [own, *(estimate_alone(each, op.key) if op.elementwise else each for each in variants)]


def unexplained(subject: Subject, score: Score) -> list[tuple[str, str]]:
    """Returns the line and the change of each survivor that no rule explains."""
    left = dict.fromkeys((line, change) for line, change in score.survivors)
    return [each for each in left if each not in subject.rules.survivors]


def _calls(
    op: vyre.OpSpec, program: ir.Program, cases: Sequence[Case], backend: vyre.Backend
) -> Iterator[tuple[_Call, dict[str, bytes]]]:
    """Yields each case with its outputs, smallest first, both whole and as two successive
    windows.
    """
    carries = {} if op.window is None else op.window.carry
    for case in sorted(cases, key=lambda case: sum(map(len, case.inputs))):
        inputs, config = case.operands(op), case.config(op, program)
        config, outputs = dispatch_with_room(backend, program, inputs, config)
        yield (inputs, config), outputs
        if case.settings.get(BATCHED):
            continue
        first, second = _windows(op, program, inputs)
        if MORE in config.parameters:
            more = vyre.DispatchConfig({**config.parameters, MORE: 1})
            more, outputs = dispatch_with_room(backend, program, first, more)
            yield (first, more), outputs
        if carries and outputs.keys() >= {*carries.values()}:
            second += (outputs[carries[b.name]] for b in program.inputs[len(inputs) :])
            config, outputs = dispatch_with_room(backend, program, second, config)
            yield (second, config), outputs


def _windows(op: vyre.OpSpec, program: ir.Program, inputs: list[bytes]) -> list[list[bytes]]:
    """Returns two windows: the inputs twice or, if a layout fixes the total size, their halves."""
    first, second = [*inputs], [*inputs]
    for k, buffer in enumerate(program.inputs):
        if op.shaped and op.window and buffer.name in op.window.split:
            half = len(inputs[k]) // buffer.type.size // 2 * buffer.type.size
            first[k], second[k] = inputs[k][:half], inputs[k][half:]
    return [first, second]


def _run(
    subject: Subject, program: ir.Program, cases: Sequence[Case], sample: int | None, score: Score
) -> None:
    op, checking = subject.op, CheckingBackend()
    calls = list(_calls(op, program, cases, checking))
    # A mutant that runs far longer than the original counts as killed, like one that hangs.
    backend = (
        CheckingBackend(4 * checking.most_trips + 256, 2 * checking.most_passes + 16)
        if checking.most_trips or sample
        else ReferenceBackend()
    )
    valid = (mutant for mutant in _shuffled(op, program) if not ir.validate(mutant.program))
    chosen, cores = list(islice(valid, sample)), os.cpu_count() or 1
    trial, programs = partial(_is_killed, backend, calls), [mutant.program for mutant in chosen]
    if sample and cores >= _CORES_TO_SHARE:
        with ProcessPoolExecutor(cores // 2, get_context("spawn")) as pool:
            verdicts = list(pool.map(trial, programs))
    else:
        verdicts = list(map(trial, programs))
    for mutant, killed in zip(chosen, verdicts, strict=True):
        what = (_line(op, mutant.at), mutant.change)
        known = what in subject.rules.survivors or [*what] in score.survivors
        if killed:
            score.killed += 1
        elif not known and _equivalent(op, program, mutant, is_short=not sample):
            score.equivalent += 1
        else:
            score.survivors.append([*what])


def _is_killed(
    backend: vyre.Backend, calls: Sequence[tuple[_Call, dict[str, bytes]]], mutant: ir.Program
) -> bool:
    try:
        return any(
            meaningful(mutant, backend.dispatch(mutant, *call)) != wanted for call, wanted in calls
        )
    except Hazard:
        return True


def _shuffled(op: vyre.OpSpec, program: ir.Program) -> list[Mutant]:
    """Returns the mutants ordered by a hash, so that editing a line keeps the rest of a sample.

    The first few copies of each change to a line come before the many that unrolling makes.
    """
    seen: Counter[tuple[str, str]] = Counter()

    def order(mutant: Mutant) -> tuple[int, bytes]:
        what = _line(op, mutant.at), mutant.change
        seen[what] += 1
        return seen[what] > _DISTINCT, hashlib.sha256(repr((what, seen[what])).encode()).digest()

    # The checks hide what a kernel does with bad operands, so it is mutated where there are none.
    checked = op.elementwise and program.failures
    origin = "requirements" if checked else "domain" if op.domain else ""
    return sorted(
        (each for each in mutants(program) if each.at.origin.startswith(origin)), key=order
    )


def _equivalent(op: vyre.OpSpec, program: ir.Program, mutant: Mutant, *, is_short: bool) -> bool:
    """Returns whether the optimiser, or else Z3, shows that a mutant equals the original."""
    if ir.optimise(mutant.program) == ir.optimise(program):
        return True
    # Z3 compares the kernels, which a change to a requirement leaves as they are.
    if not is_short or not can_prove() or mutant.at.origin.startswith("requirements"):
        return False
    from vyre_conform.laws import proofs

    return proofs.equivalent(op, program, mutant.program)


def _line(op: vyre.OpSpec, at: Location) -> str:
    """Returns the text of a kernel line. Unlike its number, that survives edits above it."""
    texts = {f"helpers.{name}": text for name, text in op.helpers.items()}
    texts |= {f"variants.{k}.kernel": each.kernel for k, each in enumerate(op.variants)}
    texts |= domain_of(op)._spec.texts if op.contracts else {}
    lines = (texts | {"kernel": op.kernel}).get(at.origin, at.origin).split("\n")
    return lines[min(at.line, len(lines)) - 1].strip()


def _fingerprint(subject: Subject, forms: Sequence[tuple[ir.Program, list[Case]]]) -> bytes:
    op, listed = subject.op, sorted(subject.rules.survivors)
    texts = [op.kernel, *op.helpers.values(), *(each.kernel for each in op.variants)]
    here = Path(__file__).parent
    code = source_digest(Path(vyre.__file__).parent, here, here.with_name("smt"))
    digest = hashlib.sha256(code + repr((can_prove(), texts, listed)).encode())
    for program, cases in forms:
        digest.update(ir.to_wire(program) + repr(cases).encode())
    return digest.digest()
