"""Sums, scans, sorts and moves of F32."""

from fractions import Fraction

import numpy as np
import pytest

import vyre
from tests.support.arrays import around, random_array, same, same_bits
from tests.support.oracles import agrees
from vyre import ops
from vyre.ir import Type
from vyre_conform.cases import witnesses
from vyre_conform.floats import nearest

f32, reduce = np.float32, ops.collection.reduce
LARGEST = float(np.finfo(f32).max)


def normal(count):
    return np.random.default_rng(count).normal(size=count).astype(f32)


@pytest.mark.parametrize(
    ("values", "total"),
    [
        ([], 0.0),
        ([-0.0], 0.0),
        ([LARGEST, LARGEST, 1e-45, -LARGEST, -LARGEST], 1e-45),
        ([2.0**24, 1], 2.0**24),
        ([2.0**24, 1, 1e-45], 2.0**24 + 2),
        ([-(2.0**24), -3, 1e-45], -(2.0**24) - 2),
        ([LARGEST, 2.0**103, -1e-45], LARGEST),
        ([LARGEST, 2.0**103], np.inf),
        ([-LARGEST] * 40_000, -np.inf),
        ([LARGEST, LARGEST, -np.inf], -np.inf),
        ([np.inf, -np.inf], np.nan),
        ([-np.nan, 1], np.nan),
    ],
    ids=range(12),
)
def test_a_sum_is_rounded_once(backend, values, total):
    x = vyre.asarray(f32(values))
    same_bits(reduce(x), f32(total))
    same_bits(reduce(x, offsets=[0, len(values)]), f32([total]))


def test_sums_extremes_and_counts_across_windows_and_segments(windowed):
    x, offsets = normal(70_001), np.array([1, 1, 2, 100, 127, 128, 256, 1000, 50_000, 70_000])
    spoilt = np.where(np.arange(len(x)) == 999, f32(np.nan), x)
    for op in ("sum", "min", "max", "count"):
        for values in (x, spoilt):
            agrees("collection.reduce", values, op=op)
            agrees("collection.reduce", values, offsets, op=op, errors="ignore")
    same_bits(
        [reduce(vyre.asarray(f32([0.0, -0.0])), op).numpy() for op in ("min", "max")],
        f32([-0.0, 0.0]),
    )


def test_a_chain_that_is_fused_into_a_sum_changes_no_bit(backend):
    dot, x = vyre.compile(lambda x: reduce(1 / x)), normal(5001)
    assert "1 fused into the loads" in dot.plan(x).explain()
    assert dot(x) == reduce(1 / x)


@pytest.mark.slow
def test_a_sum_of_a_hundred_million_values_in_any_order(device):
    rng = np.random.default_rng(0)
    whole, places = (
        rng.integers(-(2**24), 2**24, 10**8, np.int32),
        rng.integers(0, 200, 10**8, np.uint8),
    )
    # Each sum is of under 2^20 integers of 24 bits, so doubles hold it.
    sums = np.bincount(places, whole)
    exact = sum(int(each) * Fraction(2) ** (place - 149) for place, each in enumerate(sums))
    x = np.ldexp(whole.astype(f32), places.astype(np.int16) - 149)
    for order in (x, np.sort(x), rng.permutation(x)):
        assert reduce(order) == nearest(exact)


@pytest.mark.slow_for("True")
@pytest.mark.parametrize("exclusive", [False, True])
def test_a_scan_as_trees_adds_in_one_order_whatever_the_windows(windowed, exclusive):
    for count in (*around(16, 4096, 16_384), 300_001):
        agrees("collection.scan", normal(count), exclusive=exclusive, exact=False)
    special = f32([-0.0] * 5000 + [np.inf, -np.inf, 1])
    for exact in (False, True):
        agrees("collection.scan", special, exclusive=exclusive, exact=exact)


def test_a_scan_of_more_tiles_than_a_workgroup_has_invocations(device):
    agrees("collection.scan", normal(3_000_001), exact=False)
    x = np.random.default_rng(0).random(9_000_001, f32)  # No sum of these is rounded in F64.
    same_bits(ops.collection.scan(x), x.cumsum(dtype=np.float64).astype(f32))


def test_sorts_are_numpys_to_the_bit(windowed):
    rng = np.random.default_rng(0)
    x = rng.permutation(np.tile(witnesses.operands([Type.F32], 1000)[0], 20))
    order = np.argsort(x, kind="stable")
    same(ops.collection.argsort(x), order)
    same_bits(ops.collection.sort(x), x[order])
    same_bits(ops.collection.sort_pairs(x, x[::-1])[1], x[::-1][order])


def test_moving_floats_keeps_their_bits(backend):
    x, mask = random_array(f32, 5000), random_array(np.bool, 5000)
    order = np.random.default_rng(0).permutation(len(x))
    same_bits(ops.collection.filter(x, mask), x[mask])
    same_bits(ops.collection.gather(x, order), x[order])
    same_bits(ops.collection.scatter(x[order], order, len(x)), x)


def test_what_a_reduction_cannot_do_is_refused(reference):
    for call, words in (
        (lambda: reduce([1.5], "xor"), "no bitwise op"),
        (lambda: reduce([1.5], dtype="int64"), "another kind"),
        (lambda: ops.collection.scan([1], dtype="uint32"), "narrower"),
    ):
        with pytest.raises(vyre.VyreError, match=words):
            call()
