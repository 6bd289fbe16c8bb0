"""The results depend on every input."""

from collections.abc import Iterator

import numpy as np

from vyre.backends import selection
from vyre_conform.cases import Case, dispatch
from vyre_conform.subject import Subject


def run(subject: Subject) -> Iterator[str]:
    op, settings, backend = subject.op, subject.forms[-1], selection.resolve("cpu")
    program, tried = next(subject.programs(settings)), subject.cases(settings)
    tried.sort(key=subject.is_long)
    for k, port in enumerate(op.inputs):

        def matters(case: Case, k: int = k) -> bool:
            arrays = case.arrays(op)
            changed = case.holding([*arrays[:k], np.zeros_like(arrays[k]), *arrays[k + 1 :]])
            return dispatch(backend, op, program, changed) != dispatch(backend, op, program, case)

        if not any(map(matters, tried)):
            yield f"ignores its input {port.name} in every case, example and witness"
