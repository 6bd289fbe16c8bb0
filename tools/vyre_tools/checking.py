"""All that `vyre check` holds ops to, as a report for each."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np

import vyre
from vyre.backends import selection
from vyre.errors import Rejected, VyreError
from vyre_conform.cases import covering_settings, is_map, specialisations
from vyre_conform.cases.comparison import LISTED
from vyre_conform.gates import run_gates
from vyre_conform.laws.verdicts import claims, judge, refutation
from vyre_conform.library import Library
from vyre_conform.meanings.reading import meaning_settings
from vyre_conform.meanings.verdicts import judge_meaning
from vyre_conform.mutation.mutants import UNTAKEN, Mutant
from vyre_conform.mutation.scoring import Score, mutate
from vyre_conform.mutation.waivers import rule_for
from vyre_conform.parity import Mismatch, check_cases, check_parity
from vyre_conform.search.coverage import with_reaching_cases
from vyre_conform.search.screening import screen
from vyre_conform.subject import Subject

WITNESSES = 1_000_000

_TWO_NANS = re.compile(r"gives nan \(\w+\) instead of nan ")

Report = dict[str, Any]

_FIXES = {
    "gate": "correct the kernel or the spec",
    "parity": "correct the kernel, the example or the reference, or refuse such calls in the spec",
    "nan": "arithmetic gives only one NaN, so pass the reference's result through "
    "`vyre_conform.floats.canonical`. If this op must keep a NaN's bits, correct the kernel",
    "golden": "correct the kernel, or to change what a released op gives, run `vyre new ID@2`. "
    "If the golden was never released, delete it and freeze it anew",
    "keys": "restore the golden or the reference, or if it was never released, freeze it anew",
    "freeze": "run `vyre freeze`",
    "declined": "check it on another backend",
    "law": "remove the law, or correct the kernel",
    "mutant": "add an example or a witness that tells them apart, or if none can, the rule below",
    "branch": "add an example or a witness that goes the other way, or if none can, the rule below",
    "waiver": "remove the waiver",
}


def check_ops(
    ops: Sequence[vyre.OpSpec], library: Library, progress: Callable[[str], object]
) -> list[Report]:
    """Checks ops on the current backend. Only those that pass all else have their mutants run."""
    subjects, reports = [Subject(op, library) for op in ops], []
    for subject in subjects:
        progress(subject.op.label)
        with _naming(subject.op):
            reports.append(_report(with_reaching_cases(subject)))
    sound = [pair for pair in zip(subjects, reports, strict=True) if not pair[1]["failures"]]
    scores = mutate([subject for subject, _ in sound], progress)
    for (subject, report), score in zip(sound, scores, strict=True):
        _add_score(report, subject, score)
    return reports


@contextmanager
def _naming(op: vyre.OpSpec) -> Iterator[None]:
    """Makes sure that an error which stops the check says which op it is about."""
    try:
        yield
    except VyreError as error:
        if isinstance(error, Rejected) or op.id in error.problem:
            raise
        raise VyreError(f"in {op.label}, {error.problem}", error.fix) from None


def _report(subject: Subject) -> Report:
    op = subject.op
    gates = run_gates(subject).items()
    found = [("gate", f"{fault} [{gate}]") for gate, faults in gates for fault in faults]
    everywhere = specialisations(op, exhaustive=True)
    parity = check_parity(
        selection.current(),
        subject,
        everywhere=everywhere,
        swept=[*subject.forms, *covering_settings(op)],
    )
    verdicts = [
        judge(op, *claim, WITNESSES, library=subject.library)
        for claim in claims(op, subject.rules.laws)
    ]
    if not parity.mismatches:
        parity.mismatches += check_cases(
            selection.resolve("cpu"), subject, screen(subject)
        ).mismatches
    # Goldens never change, so they should be frozen only once the reference and the kernel agree.
    wrong = [each for each in parity.mismatches if each.remedy != "freeze"]
    found += (_mismatch(op, each) for each in wrong or parity.mismatches)
    if parity.declined:
        found.append(("declined", f"is declined by the backend: {parity.declined}"))
    found += [("law", refutation(op, each)) for each in verdicts if each.status == "refuted"]
    meanings = [judge_meaning(op, each) for each in meaning_settings(op)]
    failures = [f"{x.problem}. Fix: {x.fix}." for x in meanings if x.status == "refuted"][:1]
    return {
        "op": op.label,
        "oracle": parity.oracle,
        "cases": parity.cases,
        "goldens": parity.goldens,
        "laws": [asdict(verdict) for verdict in verdicts],
        "meanings": [asdict(verdict) for verdict in meanings],
        "mutants": _counts(Score()),
        "failures": [*failures, *map(_failure, found)],
        "rule": None,
    }


def _add_score(report: Report, subject: Subject, score: Score) -> None:
    mismatches = check_cases(selection.current(), subject, score.found).mismatches
    found = [_mismatch(subject.op, each) for each in mismatches]
    found += [("waiver", each) for each in score.rejected_waivers]
    found += map(_survival, score.unexplained)
    report["mutants"], report["failures"] = _counts(score), [*map(_failure, found)]
    report["rule"] = rule_for(subject.op, score.unexplained) if score.unexplained else None


def _mismatch(op: vyre.OpSpec, found: Mismatch) -> tuple[str, str]:
    """Saves the inputs that are too long for the message, so that the author can try them."""
    if found.remedy:
        return found.remedy, found.message
    if found.check == "parity" and _TWO_NANS.search(found.message):
        return "nan", found.message
    arrays = found.case.arrays(op) if found.case and not is_map(op) else []
    if found.check == "golden" or all(each.size <= LISTED for each in arrays):
        return found.check, found.message
    with NamedTemporaryFile(prefix=f"{op.id}-", suffix=".npz", delete=False) as file:
        np.savez(file, *arrays)
    return found.check, f"{found.message}. The inputs are in {file.name}"


def _survival(mutant: Mutant) -> tuple[str, str]:
    shown = f"in line {mutant.number} of {mutant.source.name}:\n{mutant.diff()}\n"
    if mutant.change in UNTAKEN.values():
        return "branch", f"has a branch that is {mutant.change}, {shown}"
    return "mutant", f"has a mutant that no case kills, {shown}"


def _counts(score: Score) -> dict[str, object]:
    return {
        "killed": len(score.killed),
        "equivalent": len(score.equivalent),
        "waived": len(score.waived),
        "survivors": [[each.line, each.change] for each in (*score.unexplained, *score.waived)],
    }


def _failure(found: tuple[str, str]) -> str:
    """A problem that ends in a diff has its fix on a line of its own."""
    kind, problem = found
    return f"{problem}{'' if problem[-1].isspace() else '. '}Fix: {_FIXES[kind]}."
