"""The reference takes the op's arguments, and gives outputs of the declared lengths."""

import inspect
from collections.abc import Iterator

from vyre.ir import measure
from vyre_conform.cases import expect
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
        values = dict(
            zip((p.name for p in program.parameters), case.parameters.values(), strict=True)
        )
        lengths = measure(program, [len(data) for data in case.inputs], values)
        declared = [lengths[b.name] * b.type.size for b in program.outputs[: len(op.outputs)]]
        outcome = expect(op, reference, case)
        if isinstance(outcome, tuple) and (given := [len(data) for data in outcome]) != declared:
            yield f"declares outputs of {declared} bytes where its reference gives {given}"
            return
