"""The tensor ops equal NumPy over shapes, axes, broadcasts and empty dimensions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import vyre
from tests.conftest import SMALL_BINDING
from tests.support.arrays import random_array, same, same_bits
from tests.support.sweeps import examples
from vyre import ops

T = ops.tensor
INTEGERS = st.sampled_from([np.uint32, np.int32, np.uint64, np.int64])
MOVED = st.sampled_from([np.int32, np.uint64, np.float32, np.bool])
few = examples(30)


def shapes(min_dims=0, min_side=0):
    return arrays.array_shapes(min_dims=min_dims, max_dims=4, min_side=min_side, max_side=7)


def tensors(dtypes, shapes):
    return st.builds(random_array, dtypes, shapes, st.integers(0, 9))


def axes(x):
    return st.integers(-x.ndim, x.ndim - 1)


def run(op, x, *args, **named):
    """Also holds the shape that is inferred with no data to the one that comes out."""
    traced = []
    vyre.compile(lambda x: traced.append(op(x, *args, **named).shape)).plan(x)
    result = op(vyre.asarray(x), *args, **named).numpy()
    assert traced == [result.shape]
    return result


@few
@given(arrays.mutually_broadcastable_shapes(num_shapes=3, min_side=0), INTEGERS)
def test_arithmetic_broadcasts(backend, shapes, dtype):
    a, b, c = (random_array(dtype, each, k) for k, each in enumerate(shapes.input_shapes))
    with np.errstate(over="ignore"):
        same(run(T.fma, a, b, c), a * b + c)
        same(run(T.square, a), a * a)
    same(run(T.clamp, a, b, c), np.clip(a, b, c))
    same(run(T.where, np.asarray(a % 2 == 0), b, c), np.where(a % 2 == 0, b, c))


@few
@given(tensors(MOVED, shapes()), st.data())
def test_the_shape_ops(backend, x, data):
    order = data.draw(st.permutations(range(x.ndim)))
    place = data.draw(st.integers(-x.ndim - 1, x.ndim))
    wider = (2, *(3 if extent == 1 else extent for extent in x.shape))
    same_bits(run(T.permute, x, order), x.transpose(order))
    same_bits(run(lambda x: x.T, x), x.T)
    same_bits(run(T.reshape, x, x.shape[::-1]), x.reshape(x.shape[::-1]))
    same_bits(run(T.flatten, x), x.ravel())
    same_bits(run(T.squeeze, x), x.squeeze())
    same_bits(run(T.unsqueeze, x, place), np.expand_dims(x, place))
    same_bits(run(T.broadcast, x, wider), np.broadcast_to(x, wider))


@pytest.mark.sampled
@pytest.mark.parametrize("shape", [(63, 65), (130, 64), (3, 70, 33), (1, 4099)])
@pytest.mark.parametrize("dtype", [np.uint32, np.int64, np.uint8])
def test_a_transpose_of_whole_and_partial_tiles(backend, shape, dtype):
    x = random_array(dtype, shape)
    same(vyre.asarray(x).T, x.T)
    same(T.permute(x[None], (0, *range(1, x.ndim - 1), -1, -2)), x[None].swapaxes(-1, -2))


@few
@given(tensors(MOVED, shapes()), st.data())
def test_basic_indexing(backend, x, data):
    key = data.draw(arrays.basic_indices(x.shape, allow_newaxis=True))
    same_bits(run(lambda x: x[key], x), x[key])


@few
@given(tensors(MOVED, shapes(1, 1)), st.data())
def test_indexing_by_positions_and_masks(backend, x, data):
    axis = data.draw(axes(x)) % x.ndim
    picks = data.draw(st.lists(st.integers(-x.shape[axis], x.shape[axis] - 1), max_size=9))
    mask, resident = random_array(np.bool, x.shape[: axis + 1]), vyre.asarray(x)
    for index in (np.array(picks, np.int64), random_array(np.bool, x.shape[axis])):
        before = (slice(None),) * axis
        same_bits(resident[*before, index], x[*before, index])
        same_bits(resident[*before, vyre.asarray(index)], x[*before, index])
    same_bits(resident[vyre.asarray(mask)], x[mask])


@few
@given(tensors(MOVED, shapes(1)), st.lists(st.integers(0, 4), max_size=3), st.data())
def test_concat(backend, x, extents, data):
    axis = data.draw(axes(x))
    others = [
        np.moveaxis(random_array(x.dtype, (each, *np.delete(x.shape, axis)), each), 0, axis)
        for each in extents
    ]
    expected = np.concatenate([x, *others], axis)
    same_bits(run(lambda x: T.concat([x, *others], axis), x), expected)


@few
@given(tensors(INTEGERS, shapes(1, 1)), st.integers(0, 20), st.data())
def test_the_index_ops(backend, x, count, data):
    axis = data.draw(axes(x))
    shape = np.take(x, [0] * count, axis).shape
    index = (random_array(np.uint32, shape) % x.shape[axis]).astype(np.int64)
    flat, values = random_array(np.uint32, count) % x.shape[axis], random_array(x.dtype, shape, 1)
    scattered, added = x.copy(), x.copy()
    np.put_along_axis(scattered, index, values, axis)
    np.add.at(np.moveaxis(added, axis, 0), flat, np.moveaxis(values, axis, 0))
    same(run(T.gather, x, index, axis), np.take_along_axis(x, index, axis))
    same(run(T.scatter, x, index, values, axis), scattered)
    same(run(T.index_select, x, flat, axis), np.take(x, flat, axis))
    same(run(T.index_add, x, flat, values, axis), added)


@few
@given(tensors(INTEGERS, shapes(1)))
def test_nonzero(backend, x):
    same(T.nonzero(x % 3), np.array(np.nonzero(x % 3)))


@pytest.mark.slow
@few
@given(tensors(INTEGERS, shapes()), st.booleans(), st.data())
def test_reductions_of_integers(backend, x, keepdims, data):
    along = {"axis": data.draw(st.sampled_from([None, *range(-x.ndim, x.ndim)]))}
    along["keepdims"] = keepdims
    ties, count = np.asarray(x % 3), np.ones(x.shape, int).sum(**along)
    same(run(T.sum, x, **along), x.sum(**along))
    same(run(T.sum, x, dtype=x.dtype, **along), x.sum(dtype=x.dtype, **along))
    same(run(T.prod, np.asarray(x | 1), **along), (x | 1).prod(**along))
    same(run(T.any, ties, **along), ties.any(**along))
    same(run(T.all, ties, **along), ties.all(**along))
    exact = np.array(x.astype(object).sum(**along), object) // np.maximum(count, 1).astype(object)
    same(run(T.mean, x, exact=False, **along), np.array(exact, x.dtype))
    for name, operand in (("min", x), ("max", x), ("argmin", ties), ("argmax", ties)):
        try:
            expected = getattr(np, name)(operand, **along)
        except ValueError:
            with pytest.raises(vyre.VyreError, match="Fix: "):
                getattr(T, name)(operand, **along)
        else:
            same(run(getattr(T, name), operand, **along), expected)


@pytest.mark.parametrize("axis", [None, 0, 1, 2])
def test_reductions_past_one_binding(windowed, axis):
    x = random_array(np.int32, (9, 61, SMALL_BINDING // 1000))
    same(T.sum(vyre.asarray(x), axis), x.sum(axis))
    same(T.argmax(vyre.asarray(x % 50), axis), (x % 50).argmax(axis))


def test_a_float_sum_and_mean_round_once_and_extremes_pass_a_nan_on(backend):
    x = np.array([[1e30, 1, -1e30, 2], [3e38, 3e38, -1, 1], [1, np.nan, 5, np.nan]], np.float32)
    same(T.sum(x, 1), np.array([3, np.inf, np.nan], np.float32))
    same(T.mean(x, 1), np.array([0.75, np.float32(3e38) / 2, np.nan], np.float32))
    for name in ("min", "max", "argmin", "argmax"):
        same(getattr(T, name)(x, 1), getattr(np, name)(x, 1))


@few
@given(arrays.mutually_broadcastable_shapes(signature=np.matmul.signature, min_side=0), INTEGERS)
def test_matmul_broadcasts(backend, shapes, dtype):
    a, b = (random_array(dtype, each, k) for k, each in enumerate(shapes.input_shapes))
    same(run(lambda a: a @ b, a), np.asarray(a @ b))


@pytest.mark.sampled
@pytest.mark.parametrize("dtype", [np.uint32, np.int64])
@pytest.mark.parametrize(
    ("left", "right"),
    [((129, 17), (17, 65)), ((2, 1, 33, 40), (3, 40, 32)), ((2, 70_001), (70_001, 3))],
)
def test_matmul_across_tiles(backend, dtype, left, right):
    a, b = random_array(dtype, left), random_array(dtype, right, 1)
    same(T.matmul(a, b), a @ b)


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_64_bits_are_right_on_an_adapter_without_them(plain_device, dtype):
    assert "int64" not in plain_device.limits.features
    a, b = random_array(dtype, (2, 70, 70))
    same(T.matmul(a, b), a @ b)
    same(T.matmul(a, b[0]), a @ b[0])
    same(T.sum(a, 0), a.sum(0))
    same(T.prod(a | 1, 1), (a | 1).prod(1))
    same(T.argmin(a, 1), a.argmin(1))
    same(T.div(a, b >> 20, exact=False), a // (b >> 20))


@few
@given(shapes(1), st.sampled_from([1, 40]), st.data())
def test_softmax_and_layer_norm(backend, shape, stretch, data):
    x = np.random.default_rng(0).normal(2, 3, (*shape[:-1], shape[-1] * stretch)).astype(np.float32)
    axis, wide = data.draw(axes(x)), x.astype(np.float64)
    weight, count = np.arange(x.shape[axis], dtype=np.float32) % 3, max(x.shape[axis], 1)
    centred = wide - wide.sum(axis, keepdims=True) / count
    normal = centred / np.sqrt((centred**2).sum(axis, keepdims=True) / count + 1e-5)
    scaled = np.moveaxis(np.moveaxis(normal, axis, -1) * weight + 1, -1, axis)
    shares = np.exp(wide) / np.exp(wide).sum(axis, keepdims=True)
    np.testing.assert_allclose(run(T.softmax, x, axis), shares, rtol=1e-5)
    np.testing.assert_allclose(run(T.layer_norm, x, weight, 1.0, axis=axis), scaled, atol=1e-4)


def test_a_product_of_floats(backend):
    a, b = np.random.default_rng(0).normal(size=(2, 130, 130)).astype(np.float32)
    np.testing.assert_allclose(T.matmul(a, b), a.astype(np.float64) @ b, atol=1e-4)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda x: T.sum(x, 2), "no axis 2 among 2"),
        (lambda x: T.sum(x, 0.5), "axis"),
        (lambda x: x.reshape(4, -1), "cannot take the shape"),
        (lambda x: x @ x, "3 columns"),
        (lambda x: T.permute(x, (0, 0)), "ax"),
        (lambda x: T.squeeze(x, 0), "ax"),
        (lambda x: T.broadcast(x, (3, 3)), r"\(2, 3\)"),
        (lambda x: T.concat([x, x.T]), "cannot be joined"),
        (lambda x: T.concat([]), "array"),
        (lambda x: x[2], "outside axis 0"),
        (lambda x: x[::0], "a step cannot be 0"),
        (lambda x: x[0, 0, 0], "does not fit"),
        (lambda x: x[[True]], "mask"),
        (lambda x: x[vyre.asarray([0, 2])].numpy(), "offset 1"),
        (lambda x: T.gather(x, [[0, -1]]).numpy(), "offset 1"),
        (lambda x: T.scatter(x, [[5]], 1).numpy(), "offset 0"),
        (lambda x: T.index_add(x, [0], [[1, 2]]), r"shape \(1, 2\)"),
    ],
)
def test_a_bad_axis_shape_or_index_is_an_error(reference, mistake, words):
    with pytest.raises(vyre.VyreError, match=f"{words}.* Fix: "):
        mistake(vyre.asarray(np.arange(6).reshape(2, 3)))


def test_sections_that_agree_glue(backend):
    points, offsets = np.random.default_rng(0).permutation(3000) % 1000, [0, 10, 10, 2000, 3000]
    section = random_array(np.int64, 1000)
    values = section[points]
    same(ops.sheaf.glue(points, values, offsets, 1000), section)
    with pytest.raises(vyre.DataError, match="no section covers point 1000"):
        ops.sheaf.glue(points, values, offsets, 1002)
    values[[np.argmax(points == 700), np.argmax(points == 41)]] += 1
    with pytest.raises(vyre.DataError, match="differ at point 41"):
        ops.sheaf.glue(points, values, offsets, 1002)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda x: ops.tensor.concat([x, x], axis=None), "cannot be None"),
        (lambda x: x[vyre.asarray(1.5)], "cannot be an index"),
        (lambda x: x[[-3]], "-3 is outside"),
        (lambda x: x[:0].reshape(2**70, 0), "below 2"),
        (lambda x: ops.tensor.as_strided(x, (2, 2), (3, -1)), "reaches from -1 to 3"),
    ],
)
def test_what_numpy_would_read_otherwise_or_refuse_is_an_error(reference, mistake, words):
    with pytest.raises(vyre.VyreError, match=words):
        mistake(vyre.asarray(np.arange(6).reshape(2, 3)))


def test_an_array_of_one_integer_bounds_a_slice(reference):
    assert vyre.asarray([4, 5, 6])[vyre.asarray(1) :].numpy().tolist() == [5, 6]
