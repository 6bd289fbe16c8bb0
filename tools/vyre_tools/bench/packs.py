"""The benchmark's rows for a pack: each op beside its reference, on the harness's own cases.

A reference may be a Python loop, so the cases grow only for as long as they are quick to answer.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

import vyre
from vyre.calls.calling import queue
from vyre.errors import VyreError
from vyre.frontend.settings import output_types
from vyre.ir.types import Lanes
from vyre_conform import cases
from vyre_conform.cases import Case, Outcome, kernel_numbers
from vyre_conform.cases.comparison import agree
from vyre_conform.reference import Reference, Refused
from vyre_conform.search.sweeps import is_accepted
from vyre_conform.subject import Subject
from vyre_tools.bench.peers import Peer, ours
from vyre_tools.bench.row import Entry, Prepared, Row
from vyre_tools.bench.workloads import Work

SLOW_SECONDS = 0.2
"""A case stops growing once its answer takes this long, or making it takes five times as long."""
_FIRST_LENGTH = 64
_GROWTH = 4
_REFERENCE = "reference"


@dataclass(frozen=True)
class _Sample:
    """A case that the op accepts, the length that it was made for, and its results if known."""

    length: int
    case: Case
    results: tuple[bytes, ...] | None


@dataclass
class Pack:
    """Some ops of a pack. Making their rows collects what the user should know about them."""

    subjects: Sequence[Subject]
    notes: list[str] = field(default_factory=list)
    errors: list[VyreError] = field(default_factory=list)
    """Why each op that is left out could not be timed."""

    def rows(self, nbytes: int) -> Iterator[Row]:
        """Yields the rows, with operands of up to `nbytes`, for the current backend."""
        for subject in self.subjects:
            try:
                yield from self._rows_of(subject, nbytes)
            except VyreError as error:
                problem = f"{subject.op.label} is left out: {error.problem}"
                self.errors.append(VyreError(problem, error.fix))

    def _rows_of(self, subject: Subject, nbytes: int) -> Iterator[Row]:
        """Yields the op beside its reference, and alone at a larger size if that is slow."""
        op, reference = subject.op, subject.reference
        types = cases.input_types(op, op.settle({})) or output_types(op, op.settle({}))
        most = nbytes // max(type.size for type in types)
        oracle = partial(cases.expect, op, reference) if reference else partial(_interpreted, op)
        checked = _largest(subject, oracle, _FIRST_LENGTH, most)
        if isinstance(_called(op, checked.case), Refused):
            raise VyreError("it refuses an input that it should accept", "see `vyre check`")
        if not reference:
            self.notes.append(f"{op.label} has no reference, so the interpreter checks it.")
        yield _row(subject, checked, reference)
        if op.shaped and not (reference and reference.calls):
            fix = "For larger shapes, define `calls` in its reference."
            self.notes.append(f"{op.label} ran in the shapes of an example. {fix}")
        elif checked.length < most and cases.is_map(op):
            yield _row(subject, _repeated(op, checked, most), None)
        elif checked.length < most:
            larger = _largest(subject, partial(_called, op), checked.length, most)
            if _elements(op, larger.case) > _elements(op, checked.case):
                yield _row(subject, _Sample(larger.length, larger.case, None), None)


def libraries() -> list[Peer]:
    """Returns those that a pack's rows have entries for."""
    return [ours(), Peer(_REFERENCE, f"NumPy {np.__version__}", np)]


def _called(op: vyre.OpSpec, case: Case) -> Outcome:
    found = cases.call(op, case.arrays(op), case.arguments(op))
    return found if isinstance(found, Refused) else tuple(each.tobytes() for each in found)


def _interpreted(op: vyre.OpSpec, case: Case) -> Outcome:
    with vyre.use("reference"):
        return _called(op, case)


def _elements(op: vyre.OpSpec, case: Case) -> int:
    """An op with no input has as many as its results."""
    arrays = case.arrays(op) or cases.call(op, [], case.arguments(op))
    return 0 if isinstance(arrays, Refused) else max(each.size for each in arrays)


def _cases(subject: Subject, length: int) -> Iterator[Case]:
    """In an op with no input, the length goes to the first parameter that sets a size."""
    op, settings = subject.op, subject.op.settle({})
    program = cases.program_of(op, settings)
    sizing = () if op.inputs else kernel_numbers.sizing_parameters(program)
    size = next(({p.name: length} for p in op.parameters if p.name in sizing), {})
    for case in cases.make_cases(op, subject.reference, settings, [length], 0):
        sized = replace(case, parameters={**case.parameters, **size})
        yield sized if size and is_accepted(op, program, sized) else case


def _largest(subject: Subject, answer: Callable[[Case], Outcome], first: int, most: int) -> _Sample:
    """Returns the largest accepted case that is quick to answer, of lengths from `first` to `most`.

    The time of the first is not counted, since it may include compiling.
    """
    op, best, length = subject.op, None, min(first, most)
    while True:
        start = time.perf_counter()
        for case in sorted(_cases(subject, length), key=lambda case: -_elements(op, case)):
            asked = time.perf_counter()
            if not isinstance(results := answer(case), Refused):
                best = _Sample(length, case, results)
                break
        else:
            break
        seconds = max(time.perf_counter() - asked, (asked - start) / 5)
        if length == most or (length > first and seconds >= SLOW_SECONDS):
            break
        length = min(_GROWTH * length, most)
    if best is None:
        raise VyreError("it refuses every case that was made", "define `valid` in its reference")
    return best


def _repeated(op: vyre.OpSpec, sample: _Sample, length: int) -> _Sample:
    """Returns a longer case of an elementwise op, whose operands and results are repeated."""
    (type,), (data,) = output_types(op, sample.case.settings), sample.results or ()
    case = sample.case.holding([np.resize(each, length) for each in sample.case.arrays(op)])
    return _Sample(length, case, (np.resize(np.frombuffer(data, type.dtype), length).tobytes(),))


def _row(subject: Subject, sample: _Sample, rival: Reference | None) -> Row:
    op, case, expected = subject.op, sample.case, sample.results
    named = case.arguments(op)

    def judge(arrays: Sequence[Lanes]) -> bool | None:
        actual = tuple(each.tobytes() for each in arrays)
        return None if expected is None else agree(op, subject.reference, case, actual, expected)

    entries: dict[str, Entry] = {"vyre": lambda _, *operands: tuple(queue(op, operands, named))}
    if rival:
        entries[_REFERENCE] = _entry_of(op, rival, sample)
    work = Work(case.arrays(op), judge=judge)
    return Row(f"{op.label}, {_elements(op, case):,} elements", lambda _: work, entries)


def _entry_of(op: vyre.OpSpec, reference: Reference, sample: _Sample) -> Prepared:
    """Returns an entry that times the reference alone, without the harness's casts and copies."""
    named: dict[str, Any] = cases.for_one_record(op, sample.case.arguments(op))
    named |= {"earlier": b""} if reference.takes_earlier else {}
    return Prepared(
        lambda _, *operands: partial(reference.compute, *operands, **named),
        lambda _: [np.frombuffer(data, np.uint8) for data in sample.results or ()],
    )
