"""The reference takes the op's arguments, and gives outputs of the declared lengths."""

import inspect
from collections.abc import Iterator

from vyre.backends.schedules import output_sizes
from vyre_conform.cases import expect, for_one_record
from vyre_conform.subject import Subject


def run(subject: Subject) -> Iterator[str]:
    op, reference, program = subject.op, subject.reference, next(subject.programs())
    if reference is None:
        return
    named = for_one_record(op, {each.name: each for each in op.parameters})
    try:
        inspect.signature(reference.compute).bind(*op.required_inputs, **named)
    except TypeError:
        names = ", ".join([*(port.name for port in op.required_inputs), *named])
        yield f"has a reference that does not take ({names})"
        return
    for case in subject.cases():
        if isinstance(outcome := expect(op, reference, case), tuple):
            declared = output_sizes(program, case.operands(op), case.config(op, program))
            for port, size, data in zip(
                op.outputs_for(case.settings), declared, outcome, strict=False
            ):
                if not port.estimate and (len(data) > size if port.capacity else len(data) != size):
                    yield f"declares {size} bytes of {port.name}; its reference gives {len(data)}"
                    return
