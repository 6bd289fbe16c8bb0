"""The reference takes the op's arguments, and gives outputs of the declared lengths."""

import inspect
from collections.abc import Iterator

from vyre_conform.cases import expect, output_sizes
from vyre_conform.subject import Subject


def run(subject: Subject) -> Iterator[str]:
    op, reference, program = subject.op, subject.reference, next(subject.programs())
    if reference is None:
        return
    try:
        inspect.signature(reference.compute).bind(*op.inputs, **{p.name: p for p in op.parameters})
    except TypeError:
        yield f"has a reference that does not take ({', '.join(op.arguments)})"
        return
    for case in subject.cases():
        declared = output_sizes(program, case.inputs, case.config(op, program))[: len(op.outputs)]
        outcome = expect(op, reference, case)
        if isinstance(outcome, tuple) and (given := [len(data) for data in outcome]) != declared:
            yield f"declares outputs of {declared} bytes where its reference gives {given}"
            return
