"""Sorting, filtering and indexing equal NumPy, whole and in windows."""

import numpy as np
import pytest

import vyre
from tests.conftest import SMALL_BINDING
from tests.support.arrays import around, random_array, same
from vyre import ops

collection = ops.collection


def test_descending_keys_and_equal_keys(backend):
    same(collection.sort(np.arange(257, dtype=np.uint32)[::-1]), np.arange(257, dtype=np.uint32))
    values = np.arange(1000, dtype=np.uint32)
    keys, moved = collection.sort_pairs(values % 3, values)
    same(keys, np.sort(values % 3))
    same(moved, np.concatenate([values[k::3] for k in range(3)]))


def test_a_filter_that_keeps_nothing_sorts_to_nothing(backend):
    x = vyre.asarray(random_array(np.int32, 5000))
    kept = collection.filter(x, x != x)
    same(collection.sort(kept), np.zeros(0, np.int32))
    assert [len(each) for each in collection.unique(kept)] == [0, 0]


@pytest.mark.parametrize("size", around(512, 4096))
def test_sizes_around_a_tile(device, size):
    x = random_array(np.uint32, size, size) >> np.uint32(size % 3 * 12)
    same(collection.sort(x), np.sort(x))
    same(collection.filter(x, x & 1), x[x & 1 == 1])


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.uint32, np.int32, np.int64])
def test_the_ranked_sort_of_tiles_with_few_runs_and_with_many(lavapipe, dtype):
    type = vyre.ir.types.type_of(np.dtype(dtype))
    program = ops.get("collection.sort").program(variant="ranked", T=type, FEW_COLUMNS=3)
    for low_values in (1, 3, 40, 60, 80, 1 << 16):
        x = random_array(dtype, 25_001, low_values)
        x = x >> 24 << 24 | (x & 0xFFFFFF) % low_values
        (ordered,) = lavapipe.dispatch(program, [x.tobytes()], vyre.DispatchConfig())
        same(np.frombuffer(ordered, dtype), np.sort(x))


def ranked(backend, name, x, **constants):
    """Returns the bytes of an op's first result, from the GPU's variant with small tiles."""
    type = vyre.ir.types.type_of(x.dtype)
    program = ops.get(f"collection.{name}").program(variant="ranked", T=type, ROWS=4, **constants)
    return backend.dispatch(program, [x.tobytes()], vyre.DispatchConfig())[0]


@pytest.mark.slow
@pytest.mark.parametrize("few_tiles", [0, 99])
def test_the_ranked_sort_skips_only_the_digits_in_which_all_keys_agree(lavapipe, few_tiles):
    noise = random_array(np.int64, 5003)
    for mask in (0, 0xFFFF, 0xFF0000, 0xFF << 40 | 3, -1 << 56, -1):
        for odd_one, bit in ((0, 16), (2500, 47), (5002, 48)):
            x = noise & mask ^ 0x0102030405060708
            x[odd_one] ^= 1 << bit
            order = ranked(lavapipe, "argsort", x, FEW_TILES=few_tiles, FEW_COLUMNS=3, SHARE=2)
            same(np.frombuffer(order, np.int64), np.argsort(x, kind="stable"))


@pytest.mark.slow
@pytest.mark.parametrize("twins", [[], [0, 1 << 31], [0x7FC00000, 0xFFC00001, 0x7F800002]])
def test_the_ranked_sort_keeps_the_order_of_zeros_and_of_nans(lavapipe, twins):
    bits = random_array(np.uint32, 5003) & np.uint32(0xBFFFFFFF)
    bits[::7] = np.random.default_rng(0).choice(twins or [0], len(bits[::7]))
    x = bits.view(np.float32)
    assert ranked(lavapipe, "sort", x) == np.sort(x, kind="stable").tobytes()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_unique_values_has_the_first_zero_and_every_nan(windowed, dtype):
    kinds = np.array(
        [-0.0, 0.0, np.nan, -np.nan, -np.inf, np.finfo(dtype).smallest_subnormal], dtype
    )
    x = np.random.default_rng(0).choice(kinds, SMALL_BINDING // 2 + 3)
    x[0] = -0.0
    expected = np.concatenate([kinds[[4, 0, 5]], x[np.isnan(x)]])
    assert np.asarray(vyre.unique_values(x)).tobytes() == expected.tobytes()


@pytest.mark.parametrize("bins", [4096, 4097, 10_000, 16_384, 16_385])
def test_bincount_in_one_slab_of_bins_or_several(device, bins):
    x = random_array(np.uint32, 40_001) % np.uint32(bins + 2)
    x[-1] = bins - 1
    same(collection.bincount(x, bins, "ignore"), np.bincount(x[x < bins], minlength=bins))


def test_a_filter_with_more_tiles_than_one_step_of_their_scan(lavapipe):
    x = random_array(np.uint32, 64 * 32 * 131 + 5)
    program = ops.get("collection.filter").program(workgroup_size=64, COUNTS_A_LANE=2)
    kept, count = lavapipe.dispatch(
        program, [x.tobytes(), (x % 5 == 0).tobytes()], vyre.DispatchConfig()
    )
    same(np.frombuffer(kept, np.uint32, int.from_bytes(count, "little")), x[x % 5 == 0])


@pytest.mark.slow_for("int64")
@pytest.mark.parametrize("dtype", [np.uint32, np.int64])
def test_sorts_past_one_binding_are_stable(windowed, dtype):
    x = random_array(dtype, SMALL_BINDING * 9 // 4 // np.dtype(dtype).itemsize + 3) >> dtype(
        np.iinfo(dtype).bits - 9
    )
    resident, order = vyre.asarray(x), np.argsort(x, kind="stable")
    same(collection.sort(resident), x[order])
    same(collection.argsort(x), order)
    same(collection.sort_pairs(resident, order.astype(np.int32))[1], order[order].astype(np.int32))
    for actual, expected in zip(
        collection.unique(resident), np.unique(x, return_counts=True), strict=True
    ):
        same(actual, expected)


def test_a_run_that_is_longer_than_a_binding(windowed):
    x = np.repeat(np.uint32([4, 9, 2]), [3, SMALL_BINDING, 1])
    assert [each.tolist() for each in collection.unique(x)] == [[2, 4, 9], [1, 3, SMALL_BINDING]]


def test_a_filter_in_windows_feeds_ops_with_other_windows(windowed):
    x = random_array(np.uint32, SMALL_BINDING + 5)
    kept, expected = collection.filter(vyre.asarray(x), x % 3), x[x % 3 != 0]
    same(kept ^ expected, np.zeros_like(expected))
    same(collection.scan(kept, dtype=np.uint64), np.cumsum(expected, dtype=np.uint64))
    few = collection.filter(vyre.asarray(x), x % 97 == 0)
    same(collection.gather(few, [5, -1], "ignore"), np.uint32([x[x % 97 == 0][5], 0]))


def test_indexing_in_windows(windowed):
    values, index = random_array(np.int64, 20_000), random_array(np.int32, 20_000, 1) >> 22
    inside = (index >= 0) & (index < 300)
    last, sums = np.zeros((2, 300), np.int64)
    last[index[inside]] = values[inside]
    np.add.at(sums, index[inside], values[inside])
    same(collection.scatter(values, index, 300, "ignore"), last)
    same(collection.scatter_add(values, index, 300, "ignore"), sums)
    same(collection.bincount(index, 300, "ignore"), np.bincount(index[inside], minlength=300))
    same(
        collection.gather(last, index.reshape(4, -1), "ignore"),
        np.where(inside, last[index % 300], 0).reshape(4, -1),
    )


def test_an_index_is_not_cut_to_32_bits(backend):
    far = np.array([1 << 32, -(1 << 32), 1], np.int64)
    assert collection.gather([7, 8], far, "ignore").tolist() == [0, 0, 8]
    assert collection.scatter([7, 8, 9], far, 2, "ignore").tolist() == [0, 9]


def test_a_merge_in_windows_says_where_the_order_breaks(windowed):
    a = np.arange(SMALL_BINDING, dtype=np.uint32)
    b = a.copy()
    b[40_000] = 0
    with pytest.raises(vyre.DataError, match="b is not in ascending order") as caught:
        collection.merge(a // 4, b)
    assert caught.value.offset == 40_000


def test_a_mask_of_another_length_is_refused(windowed):
    with pytest.raises(vyre.VyreError, match="differ in length"):
        collection.filter([1, 2], [True])
