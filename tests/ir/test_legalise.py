"""Every operator of every type means the same once it is legalised, and so on every device."""

import random
from functools import cache

import numpy as np
import pytest

from tests.support.operators import differences, forms_of, legalised, program_of, run
from vyre import ir
from vyre.backends.reference import ReferenceBackend
from vyre.ir.types import FLOATS, SCALARS
from vyre_conform.cases import witnesses
from vyre_conform.programs.random_programs import random_case

every_type = pytest.mark.parametrize("type", [*SCALARS, *FLOATS])


@cache
def sample(type):
    """A type's operators, operands for them, and what the interpreter makes of those."""
    a, b = witnesses.operands([type, type], 3000)
    operands, forms = [a, b, np.random.default_rng(0).permutation(a)], forms_of(type)
    return forms, operands, run(ReferenceBackend(), program_of(forms), operands)


def wrong_on(backend, type, change=lambda program: program):
    forms, operands, expected = sample(type)
    return differences(forms, operands, run(backend, change(program_of(forms)), operands), expected)


@every_type
def test_the_routines_equal_the_operators_that_they_replace(reference, type):
    assert wrong_on(reference, type, legalised) == {}


@every_type
def test_a_device_gives_what_the_interpreter_gives(device, type):
    assert wrong_on(device, type) == {}


@pytest.mark.parametrize("type", [type for type in (*SCALARS, *FLOATS) if type.size >= 4])
def test_so_does_one_with_no_optional_features(plain_device, type):
    assert wrong_on(plain_device, type) == {}


def test_a_legalised_program_is_valid_and_gives_the_same_results(reference):
    for seed in range(20):
        case = random_case(random.Random(seed))
        assert ir.validate(legal := legalised(case.program)) == []
        call = case.inputs, case.config
        assert reference.dispatch(legal, *call) == reference.dispatch(case.program, *call)
