"""Something other than its kernel says what the op should give."""

from collections.abc import Iterator

from vyre_conform.subject import Subject


def run(subject: Subject) -> Iterator[str]:
    op = subject.op
    if not (op.domain or op.examples or op.meaning or subject.reference):
        yield "has no example, no reference and no meaning, so any result would pass"
    elif not any(map(subject.cases, subject.forms)):
        yield "has no case that meets its requirements"
