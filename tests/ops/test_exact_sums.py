"""Sums, means and prefix sums of F64, and the means of integers, are exact and rounded once."""

import math
from fractions import Fraction

import numpy as np
import pytest

import vyre
from tests.support.arrays import same_bits
from vyre import ops

C, T = ops.collection, ops.tensor
LARGEST, TINIEST = np.finfo(np.float64).max, 5e-324


def cancelling(count):
    """Doubles of which half are huge and cancel, so that any early rounding shows."""
    rng = np.random.default_rng(count)
    huge = np.ldexp(rng.normal(size=count // 4), rng.integers(-1070, 1000, count // 4))
    return rng.permutation(np.concatenate([huge, -huge, rng.normal(size=count - 2 * len(huge))]))


def test_python_numbers_give_numpys_answers(reference):
    assert T.mean([True, True, True, False]) == 0.75
    assert T.mean([1, 2]) == 1.5
    assert T.sum([1700000001.0, -1700000000.0]) == 1.0


@pytest.mark.parametrize(
    ("values", "total"),
    [
        ([], 0.0),
        ([-0.0], 0.0),
        ([LARGEST, LARGEST, TINIEST, -LARGEST, -LARGEST], TINIEST),
        ([2.0**53, 1], 2.0**53),
        ([2.0**53, 1, TINIEST], 2.0**53 + 2),
        ([-(2.0**53), -3, TINIEST], -(2.0**53) - 2),
        ([LARGEST, 2.0**970, -TINIEST], LARGEST),
        ([LARGEST, 2.0**970], np.inf),
        ([LARGEST, LARGEST, -np.inf], -np.inf),
        ([np.inf, -np.inf], np.nan),
    ],
    ids=range(10),
)
def test_a_sum_of_doubles_is_rounded_once(backend, values, total):
    same_bits(C.reduce(vyre.asarray(np.float64(values))), np.float64(total))


@pytest.mark.slow
def test_sums_of_doubles_along_an_axis_and_across_windows(windowed):
    x = cancelling(20_000)
    rows = np.stack([cancelling(3000), cancelling(3000)[::-1] * 3, np.ones(3000)])
    assert T.sum(x) == math.fsum(x)
    same_bits(T.sum(rows.T, axis=0), [math.fsum(row) for row in rows])


def test_each_prefix_of_doubles_is_rounded_once_across_windows(windowed):
    x = cancelling(9000)
    ends = [1, 2, 64, 65, 256, 257, 4096, 8192, 8193, len(x)]
    same_bits(C.scan(x)[np.subtract(ends, 1)], [math.fsum(x[:end]) for end in ends])


@pytest.mark.parametrize(
    "values",
    [
        np.float64([LARGEST, LARGEST, LARGEST]),
        np.float64([3 * TINIEST, 0.0]),
        cancelling(999),
        np.int64([2**63 - 1, 2**63 - 1, -(2**63), 5, 1]),
        np.int64([-(2**63)] * 3),
        np.int64([-(2**53) - 1, 0, 0]),
    ],
    ids=range(6),
)
def test_a_mean_is_the_exact_quotient_rounded(reference, values):
    assert T.mean(values) == float(sum(map(Fraction, values.tolist())) / len(values))


def test_index_add_of_doubles_is_exact(reference):
    values = cancelling(1000)
    x, index = np.float64([0.1, -0.0, 0.3]), np.where(abs(values) < 0.5, 0, 2)
    sums = [math.fsum([x[place], *values[index == place]]) for place in (0, 2)]
    same_bits(T.index_add(x, index, values), [sums[0], -0.0, sums[1]])
