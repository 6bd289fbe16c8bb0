"""Mutation testing: an op's cases must tell its program from each mutant of it."""

import hashlib
import json
import os
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

import vyre
from vyre import ir
from vyre.backends.reference import ReferenceBackend
from vyre.backends.reference.checking import CheckingBackend, Hazard
from vyre.errors import Location
from vyre_conform import witnesses
from vyre_conform.cases import Case, specialisations
from vyre_conform.mutants import Mutant, mutants
from vyre_conform.subject import Subject
from vyre_conform.verdicts import can_prove

SAMPLE = 40
"""Mutants of an op with passes. An elementwise op gets all of its own."""

_Call = tuple[list[bytes], vyre.DispatchConfig]


@dataclass
class Score:
    """What became of the mutants that were run."""

    killed: int = 0
    equivalent: int = 0
    survivors: list[list[str]] = field(default_factory=list)
    """The line of the kernel and the change, for each that was neither."""


def mutate(subject: Subject) -> Score:
    """Runs the mutants, unless the same programs and cases have been run before."""
    op = subject.op
    everywhere = (
        specialisations(op, exhaustive=True)
        if op.elementwise
        else [op.settle(subject.rules.settings)]
    )
    forms = [
        (program, list(_calls(op, program, subject.cases(settings))))
        for settings in everywhere
        for program in subject.programs(settings)
    ]
    path = _cache_folder() / f"{_fingerprint(subject, forms)}.json"
    with suppress(OSError, ValueError, TypeError):
        return Score(**json.loads(path.read_bytes()))
    score = Score()
    for program, calls in forms:
        _run(subject, program, calls, None if op.elementwise else SAMPLE // len(forms), score)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(score)))
    return score


def unexplained(subject: Subject, score: Score) -> list[str]:
    """The survivors that no rule gives a reason for, as sentences to follow the op's name."""
    left = dict.fromkeys((line, change) for line, change in score.survivors)
    return [
        f"has a mutant that no case kills: {change!r} in {line!r}"
        for line, change in left
        if (line, change) not in subject.rules.survivors
    ]


def _calls(op: vyre.OpSpec, program: ir.Program, cases: Sequence[Case]) -> Iterator[_Call]:
    """Each case as a first window and, if the op has carries, as a later one."""
    rng = np.random.default_rng(0)
    for case in cases:
        config = case.config(op, program)
        if carries := program.inputs[len(case.inputs) :]:
            yield (
                [*case.inputs, *(witnesses.random(b.type, 1, rng).tobytes() for b in carries)],
                config,
            )
        yield list(case.inputs), config


def _run(
    subject: Subject, program: ir.Program, calls: list[_Call], sample: int | None, score: Score
) -> None:
    op, checking = subject.op, CheckingBackend()
    expected = [checking.dispatch(program, *call) for call in calls]
    # A mutant that loops far longer than the original counts as killed, like one that hangs.
    backend = (
        CheckingBackend(4 * checking.most_trips + 256)
        if checking.most_trips or sample
        else ReferenceBackend()
    )
    candidates = list(mutants(program))
    random.Random(0).shuffle(candidates)
    valid = (mutant for mutant in candidates if not ir.validate(mutant.program))
    for mutant in islice(valid, sample):
        try:
            outputs = (backend.dispatch(mutant.program, *call) for call in calls)
            killed = any(ours != theirs for ours, theirs in zip(outputs, expected, strict=True))
        except Hazard:
            killed = True
        line = _line(op, mutant.at)
        if killed:
            score.killed += 1
        elif (line, mutant.change) not in subject.rules.survivors and _equivalent(
            op, program, mutant
        ):
            score.equivalent += 1
        else:
            score.survivors.append([line, mutant.change])


def _equivalent(op: vyre.OpSpec, program: ir.Program, mutant: Mutant) -> bool:
    """By the optimiser's rewrites, or else by Z3."""
    if ir.optimise(mutant.program) == ir.optimise(program):
        return True
    if not op.elementwise or not can_prove():
        return False
    from vyre_conform import proofs

    return proofs.equivalent(op, program, mutant.program)


def _line(op: vyre.OpSpec, at: Location) -> str:
    """Its text identifies a line better than its number, which every edit above it changes."""
    texts = {f"helpers.{name}": text for name, text in op.helpers.items()}
    texts |= {f"variants.{k}.kernel": each.kernel for k, each in enumerate(op.variants)}
    lines = (texts | {"kernel": op.kernel}).get(at.origin, at.origin).split("\n")
    return lines[min(at.line, len(lines)) - 1].strip()


def _fingerprint(subject: Subject, forms: Sequence[tuple[ir.Program, list[_Call]]]) -> str:
    op, listed = subject.op, sorted(subject.rules.survivors)
    texts = [op.kernel, *op.helpers.values(), *(each.kernel for each in op.variants)]
    digest = hashlib.sha256(repr((vyre.__version__, can_prove(), texts, listed)).encode())
    for name in ("mutants.py", "mutation.py"):
        digest.update(Path(__file__).with_name(name).read_bytes())
    for program, calls in forms:
        digest.update(ir.to_wire(program) + repr(calls).encode())
    return digest.hexdigest()


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vyre" / "mutants"
