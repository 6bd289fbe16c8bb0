"""An elementwise op's requirements hold for every element, however the op is run."""

import numpy as np
import pytest

import vyre
from tests.support.specs import elementwise, faults, load, one_pass
from vyre import ops

FIELD = vyre.domain("finite_field", p=7)
ERRORS = '[parameters]\nerrors = { choices = ["raise", "ignore"], default = "raise" }\n'
REQUIRES = '[[requirements]]\ncondition = "{}"\nproblem = "too small"\nfix = "pass more"\n'


def test_a_fused_chain_reports_the_first_bad_element(backend):
    chain = vyre.compile(lambda x, y: (x + 1) ** (y - 2) * 3)
    x, y = vyre.asarray(np.arange(9)), vyre.asarray([2, 3, 2, 2, 2, 2, 1, 2, 0])
    assert "4 ops fused into one pass" in chain.plan(x, y).explain()
    assert 'needs not "an integer is raised to a negative power"' in chain.plan(x, y).explain()
    with pytest.raises(vyre.DataError, match="at offset 6"):
        chain(x, y).numpy()
    # The zeros that a pass loads past the end would be negative exponents here.
    assert chain(x[:5], y[:5]).tolist() == [3, 6, 3, 3, 3]


def test_the_position_counts_through_broadcasts_and_windows(windowed):
    exponents = np.ones((30_000, 1), np.int32)
    exponents[20_001] = -1
    with pytest.raises(vyre.DataError, match="at offset 20001"):
        ops.tensor.pow(np.int32(2), exponents)
    with pytest.raises(vyre.DataError, match=r"at offset 2\."):
        ops.tensor.pow(np.ones((10_000, 1), np.int32), np.array([1, 1, -1], np.int32))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: ops.tensor.sum(3 / x),
        lambda x: 0 / x,
        lambda x: (3 / x) * 0,
        lambda x: (y := 3 / x) - y,
    ],
)
def test_neither_a_reduction_nor_a_law_loses_the_error(reference, function):
    with pytest.raises(vyre.DataError, match="a divisor is zero"):
        vyre.compile(function)(vyre.asarray([1, 0], domain=FIELD)).numpy()


def test_a_good_constant_leaves_nothing_to_check_on_the_device(reference):
    squares = vyre.compile(lambda x: ops.tensor.sum(x**2))
    x = vyre.asarray([1, -2, 3])
    assert "1 fused into the loads of tensor.sum" in squares.plan(x).explain()
    assert squares(x).item() == 14


def test_a_requirement_may_use_every_input_and_the_kernels_functions(tmp_path, reference):
    kernel = "def fits(a, b):\n    return a >= b\n\na - b"
    op = load(tmp_path, elementwise(kernel) + ERRORS + REQUIRES.format("fits(a, b)"))
    assert op([5, 3], 3).tolist() == [2, 0]
    with pytest.raises(vyre.DataError, match="too small, at offset 1"):
        op([5, 2], 3)
    assert op([2], 3, errors="ignore").tolist() == [2**32 - 1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (elementwise("a - b") + REQUIRES.format("a >= b"), "add the parameter errors"),
        (elementwise("a - b") + ERRORS + REQUIRES.format("a >= c"), "'c' is not defined"),
        (
            elementwise("tensor.pow(a, b)", extra='dependencies = ["tensor.pow@2"]'),
            "checks its operands, which a call from a kernel cannot",
        ),
        (
            one_pass(
                "def main():\n    fail(BAD, 0)",
                tables='[errors.BAD]\nproblem = "{value} is bad"\nfix = "change it"',
            ),
            "nothing says what {value} stands for",
        ),
    ],
)
def test_a_check_that_could_not_work_is_a_fault_of_the_spec(tmp_path, text, words):
    assert any(words in str(fault) for fault in faults(tmp_path, text))
