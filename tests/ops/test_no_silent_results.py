"""What a NumPy user types gives NumPy's answer or an error, where version 1 gave another number."""

from importlib import import_module

import numpy as np
import pytest

import vyre
from tests.support.arrays import same
from tests.support.specs import ROOT
from vyre import ops

T, C, F = ops.tensor, ops.collection, ops.primitive.float
FIELD = vyre.domain("finite_field", p=7)


def test_float_predicates_are_masks(backend):
    a = np.array([5, np.nan, 3, -np.inf], np.float32)
    x = vyre.asarray(a)
    assert x[F.f32_is_finite(x)].tolist() == [5, 3]
    same(~F.f32_is_nan(x), ~np.isnan(a))
    same(F.f32_is_inf(x), np.isinf(a))
    for ours, theirs in ((F.f32_eq, np.equal), (F.f32_lt, np.less), (F.f32_le, np.less_equal)):
        same(ours(x, 3), theirs(a, 3))


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.uint16, np.uint32])
def test_sums_products_and_scans_widen(backend, dtype):
    a = np.full(70_000, 32_000, dtype)
    x = vyre.asarray(a)
    assert T.sum(x).item() == 2_240_000_000
    same(T.sum(x), a.sum())
    same(C.reduce(x), a.sum())
    same(C.reduce(x, offsets=[0, 1, len(a)]), np.add.reduceat(a, [0, 1]))
    same(C.scan(x), a.cumsum())
    same(C.scatter_add(x, np.zeros(len(a), int), 1), a.sum(keepdims=True))
    same(T.prod(x[:4]), a[:4].prod())


@pytest.mark.parametrize("dtype", [np.bool, np.uint8, np.int8])
def test_masks_and_bytes_are_summed_in_numpys_types(reference, dtype):
    a = np.array([1, 0, -1, -1]).astype(dtype)
    same(T.sum(vyre.asarray(a)), a.sum())
    same(C.scan(vyre.asarray(a)), a.cumsum())


def test_a_given_dtype_wraps_and_the_other_reductions_keep_their_type(reference):
    x = vyre.asarray(np.full(3, 2**30, np.int32))
    same(T.sum(x, dtype=np.int32), np.int32(-(2**30)))
    same(C.reduce(x, "max"), np.int32(2**30))


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        (lambda m: T.maximum(m, m[::-1]), [True, True, True, True]),
        (lambda m: T.clamp(m, m[::-1], True), [True, True, True, True]),
        (lambda m: T.min(m.reshape(2, 2), axis=1), [False, True]),
        (lambda m: C.reduce(m, "or", offsets=[0, 2, 4]), [False, True]),
        (lambda m: C.sort(~m), [False, False, True, True]),
        (lambda m: C.sort_pairs([3, 2, 1, 0], m)[1], [True, True, False, False]),
        (lambda m: C.runs(m)[0], [False, True]),
        (lambda m: C.unique(m)[0], [False, True]),
    ],
)
def test_elements_that_an_op_selects_from_a_mask_are_a_mask(reference, select, expected):
    mask = np.array([False, False, True, True])
    for function in (select, select, vyre.compile(select)):
        for given in (mask, vyre.asarray(mask)):
            same(function(given), np.array(expected))


def test_counts_of_a_mask_are_integers(reference):
    mask = vyre.asarray([True, True, False])
    values, lengths = C.runs(mask)
    same(lengths[values], np.array([2]))
    same(C.reduce(mask), np.int64(2))
    same(C.reduce(mask, "max", dtype=np.int64), np.int64(1))
    same(T.maximum(mask, 2), np.array([2, 2, 2]))


def test_sections_of_python_floats_are_glued_unrounded(reference):
    assert ops.sheaf.glue([0, 1], [0.1, 0.2], [0, 2], 2).tolist() == [0.1, 0.2]
    with pytest.raises(vyre.DataError, match="differ at point 0"):
        ops.sheaf.glue([0, 0], [0.2, 0.2 + 1e-12], [0, 1, 2], 1)


def test_arithmetic_on_masks_does_not_wrap(reference):
    no, yes = vyre.asarray([False]), vyre.asarray([True])
    assert T.neg(yes).tolist() == [-1]
    with pytest.raises(vyre.VyreError, match="only booleans"):
        T.sub(no, yes)
    same(T.add(yes, 2**31 - 1), np.array([True]) + (2**31 - 1))


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda index, **how: C.gather([1, 2, 3], index, **how), "the index"),
        (lambda index, **how: C.bincount(index, 3, **how), "the value"),
        (lambda index, **how: C.scatter([7, 8, 9], index, 3, **how), "the index"),
        (lambda index, **how: C.scatter_add([7, 8, 9], index, 3, **how), "the index"),
    ],
)
@pytest.mark.parametrize("bad", [3, -1, 2**32 + 1, 2**64 - 1])
def test_a_bad_index_is_named_unless_it_is_to_be_ignored(backend, call, named, bad):
    with pytest.raises(vyre.DataError, match=f"{named} {bad}, at offset 2, .* Fix: ") as caught:
        call([1, 2, bad])
    assert caught.value.offset == 2
    assert call([1, 2, bad], errors="ignore").tolist() in ([2, 3, 0], [0, 1, 1], [0, 7, 8])


def test_a_bad_index_in_a_later_window_is_named(windowed):
    index = np.zeros(50_000, np.int64)
    index[[40_001, 45_000]] = 77, 88
    for call in (lambda: C.gather([1, 2, 3], index), lambda: C.bincount(index, 3)):
        with pytest.raises(vyre.DataError, match="77, at offset 40001,"):
            call()


def test_indexing_names_a_position_as_it_was_given(reference):
    with pytest.raises(vyre.DataError, match="the index -10, at offset 1,"):
        vyre.asarray([1, 2, 3])[vyre.asarray([-3, -10])].numpy()


@pytest.mark.parametrize(
    "call",
    [
        C.filter,
        C.sort_pairs,
        lambda a, b: C.scatter(a, b, 6),
        lambda a, b: C.scatter_add(a, b, 6),
        lambda a, b: C.merge_pairs(a, [1], b, [1]),
        lambda a, b: ops.graph.csr(a, b, 6),
    ],
)
def test_inputs_that_go_together_have_one_shape_unless_one_is_flat(reference, call):
    flat = np.arange(6)
    with pytest.raises(vyre.VyreError, match=r"differ in shape: .* \(2, 3\), .* \(3, 2\)"):
        call(flat.reshape(2, 3), flat.reshape(3, 2))
    np.testing.assert_equal(call(flat.reshape(2, 3), flat), call(flat, flat))


def test_a_negative_power_of_an_integer_is_an_error(backend):
    with pytest.raises(vyre.DataError, match="negative power"):
        vyre.asarray([10]) ** -1
    with pytest.raises(vyre.DataError, match="negative power, at offset 4"):
        (10 ** vyre.asarray([0, 1, 2, 3, -1, -2])).numpy()
    assert (vyre.asarray([10.0], "float32") ** -1).item() == np.float32(0.1)


def test_dividing_by_zero_in_a_field_is_an_error(backend):
    x = vyre.asarray([3, 7, 1], domain=FIELD)
    for divide in (lambda: x / 0, lambda: x / 14, lambda: 3 / x, lambda: T.inverse(x)):
        with pytest.raises(vyre.DataError, match="a divisor is zero"):
            divide().numpy()
    assert (x / x[::2][:1]).tolist() == [1, 0, 5]


@pytest.mark.parametrize(
    ("op", "operands", "real", "rounded"),
    [
        (T.div, (7, 2), 3.5, 3),
        (T.inverse, (2,), 0.5, 0),
        (T.sqrt, (2,), np.sqrt(2), 1),
        (T.log2, (7,), 2.807354922057604, 2),
    ],
)
def test_a_result_is_rounded_down_only_on_request(reference, op, operands, real, rounded):
    assert op(*operands) == real
    assert op(*operands, exact=False) == rounded


def test_a_list_beside_an_operator_does_not_wrap_in_a_narrow_type(reference):
    assert (vyre.asarray([1, 2], "uint32") - [5, 5]).tolist() == [-4, -3]
    assert (vyre.asarray([4], "int32") * [2**30]).tolist() == [2**32]


def test_a_size_that_is_no_prime_is_not_sent_to_another_ring():
    with pytest.raises(vyre.VyreError, match=r"256 is not prime\. Fix: .*binary_field") as caught:
        vyre.domain("finite_field", p=256)
    assert "padic" not in caught.value.fix


@pytest.mark.parametrize(
    ("id", "arguments", "result"),
    [
        ("tensor.sum", [np.full(70_000, 32_000, np.int32)], -2_054_967_296),
        ("tensor.pow", [10, -1], 0),
        ("tensor.mean", [[1, 2]], 1),
        ("collection.gather", [[1, 2, 3], 5], 0),
        ("primitive.float.f32_is_nan", [np.nan], 1),
    ],
)
def test_version_1_keeps_its_meaning_and_has_lost_its_name(reference, id, arguments, result):
    assert repr(ops.get(id, version=1)(*arguments)) == repr(result)
    assert ops.get(id).version == 2


def test_a_pack_of_the_first_release_still_wraps_where_it_runs_scan(backend, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/stored/v1/pack")
    a = np.full(6, 2**31 - 1, np.uint32)
    same(import_module("stored_ops").lab.pairs(a), a.cumsum(dtype=np.uint32)[1::2])
