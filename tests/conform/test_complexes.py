"""A complex function is held to its bound, and then to the interpreter's bits."""

from dataclasses import replace

import numpy as np
import pytest

import vyre_ops
from tests.support.specs import write
from vyre import VyreError
from vyre_conform import cases
from vyre_conform.complexes import near_in_each_part, near_in_modulus
from vyre_conform.library import STANDARD
from vyre_conform.reference import find_reference
from vyre_conform.subject import Subject

EXACT = np.complex64([1 + 0j])
ULP = 2.0**-23


@pytest.mark.parametrize(
    ("actual", "in_each_part", "in_modulus"),
    [
        (1 + ULP, True, True),
        (1 + 2 * ULP, False, False),
        (complex(1, ULP), False, True),
        (complex(1, -0.0), False, True),
        (complex(1, np.nan), False, False),
    ],
)
def test_the_bounds(actual, in_each_part, in_modulus):
    arguments = np.complex64([actual]), EXACT, EXACT
    assert (near_in_each_part(*arguments), near_in_modulus(*arguments)) == (
        in_each_part,
        in_modulus,
    )


@pytest.mark.parametrize(("claimed", "expected"), [(2 + 2 * ULP, 2), (2 + 4 * ULP, 2 + 4 * ULP)])
def test_the_interpreter_stands_for_the_reference_only_within_the_bound(claimed, expected):
    op = vyre_ops.get("complex.sqrt")
    reference = replace(find_reference(op, STANDARD), compute=lambda a: np.complex64([claimed]))
    case = cases.Case(op.settle({}), (np.complex64([4]).tobytes(),))
    assert cases.expect(op, reference, case) == (np.complex64([expected]).tobytes(),)


def test_a_complex_witness_is_for_an_op_of_complex_numbers(tmp_path):
    library = replace(STANDARD, rules=tmp_path)
    witness = "witnesses = [[{ real = 3.25, imag = -7.5 }]]"
    write(tmp_path, f'op = "complex.neg"\n{witness}', "rule.toml")
    subject = Subject(vyre_ops.get("complex.neg"), library)
    assert (np.complex64(3.25 - 7.5j).tobytes(),) in [case.inputs for case in subject.cases()]
    write(tmp_path, f'op = "tensor.neg"\n{witness}', "wrong/rule.toml")
    with pytest.raises(VyreError, match="write real numbers"):
        Subject(vyre_ops.get("tensor.neg"), replace(library, rules=tmp_path / "wrong")).cases()
