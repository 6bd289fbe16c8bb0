"""Empty input gives the reference's result. An op with no reference must not reject it."""

from collections.abc import Iterator

from vyre.backends import selection
from vyre_conform import cases
from vyre_conform.cases.comparison import agree
from vyre_conform.reference import Refused
from vyre_conform.subject import Subject


def run(subject: Subject) -> Iterator[str]:
    op, reference = subject.op, subject.reference
    for case in (case for case in subject.cases() if case.inputs[:1] == (b"",)):
        for program in subject.programs():
            outcome = cases.dispatch(selection.resolve("cpu"), op, program, case)
            if reference:
                right = agree(op, reference, case, outcome, cases.expect(op, reference, case))
            else:
                right = not isinstance(outcome, Refused)
            if not right:
                yield "is wrong on empty input"
                return
