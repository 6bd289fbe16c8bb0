"""Compares a hand-written WGSL function `vyre_op` with an op's reference."""

from collections.abc import Iterator

import numpy as np

from vyre.backends.wgpu import WgpuBackend
from vyre.codegen.templates import environment
from vyre.errors import VyreError
from vyre.frontend.settings import output_types
from vyre.ir import Type
from vyre_conform import cases
from vyre_conform.cases.comparison import agree, difference
from vyre_conform.reference import Refused
from vyre_conform.subject import Subject

_MOST_BYTES = 16_384
"""One invocation may walk all of its input, and must stay within Mesa's loop limit."""


def check_handwritten(backend: WgpuBackend, subject: Subject, wgsl: str) -> Iterator[str]:
    """Yields the first difference at each of the workgroup sizes 1 and 64."""
    op, reference = subject.op, subject.reference
    settings = op.settle({})
    types, results = cases.input_types(op, settings), output_types(op, settings)
    if reference is None:
        raise VyreError(f"{op.key} has no reference to compare a kernel with", "write one first")
    takes_words = types == [Type.BYTES] or {each.size for each in types} == {4}
    if not takes_words or [each.size for each in results] != [4]:
        problem = f"vyre_op takes bytes or 32-bit operands and gives words, and {op.key} does not"
        raise VyreError(problem, "check it without --wgsl")
    tried = [
        case
        for case in subject.cases(settings)
        if op.elementwise or len(case.inputs[0]) <= _MOST_BYTES * types[0].size
    ]
    for size in (1, 64):
        text = environment().get_template("wgsl/handwritten.wgsl.j2").render(kernel=wgsl, size=size)
        for case in tried:
            if isinstance(expected := cases.expect(op, reference, case), Refused):
                continue
            data = np.stack(case.arrays(op), axis=1).view(np.uint8).tobytes()
            words = len(expected[0]) // 4
            uniforms = np.array([len(data), words], np.uint32).tobytes()
            actual = (backend._run_wgsl(text, data, 4 * words, uniforms, -(-words // size)),)
            if not agree(op, reference, case, actual, expected):
                how = difference(op, reference, case, actual, expected)
                yield f"{how}, in workgroups of {size}"
                break
