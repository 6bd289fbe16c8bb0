"""The op uses each op that it depends on, and none is from a higher layer."""

from collections.abc import Iterator

from vyre.ir.validator import layer
from vyre_conform.cases import specialisations
from vyre_conform.subject import Subject


def run(subject: Subject) -> Iterator[str]:
    op = subject.op
    if not op.dependencies:
        return
    if upward := [key for key in op.dependencies if layer(key) > layer(op.id)]:
        yield f"depends on a higher layer: {', '.join(upward)}"
        return
    everywhere = specialisations(op, exhaustive=False) + subject.forms
    used = {key for each in everywhere for p in subject.programs(each) for key in p.dependencies}
    for key in op.dependencies:
        if op.resolve(key).key not in used:
            yield f"depends on {key} and never uses it"
