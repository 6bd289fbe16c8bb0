"""The interpreter, the optimiser, the wire format and the lowering all agree on random programs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.sweeps import examples, slow
from vyre import ir
from vyre.backends.reference import ReferenceBackend
from vyre_conform.programs.random_programs import random_case

cases = st.builds(random_case, st.randoms(use_true_random=True), st.integers(4, 30))


def run(backend, case, program=None):
    return backend.dispatch(program or case.program, case.inputs, case.config)


@examples(100)
@given(cases)
def test_optimising_and_the_wire_change_no_result(case):
    reference = ReferenceBackend()
    blob = ir.to_wire(case.program)
    copy = ir.from_wire(blob)
    assert copy == case.program
    assert ir.to_wire(copy) == blob
    expected = run(reference, case)
    assert run(reference, case, copy) == expected
    assert run(reference, case, ir.optimise(case.program)) == expected


@pytest.mark.slow_for("opengl")
@pytest.mark.parametrize("count", [12, slow(600)])
def test_a_lowered_program_equals_the_interpreter(device, count):
    @settings(max_examples=count)
    @given(cases)
    def check(case):
        assert run(device, case) == run(ReferenceBackend(), case)

    check()
