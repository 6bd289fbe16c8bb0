"""A float result depends on its operands alone, and on no device, batch, padding or window."""

import ml_dtypes
import numpy as np
import pytest

import vyre
from tests.conftest import open_backend
from tests.support.arrays import same_bits
from tests.support.sweeps import slow
from vyre import ops
from vyre.ir.types import type_of
from vyre_conform import cases
from vyre_conform.library import STANDARD
from vyre_conform.reference import find_reference

T, f32 = ops.tensor, np.float32


def normal(*shape, dtype=f32):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def defined(id, *arrays, **named):
    """Returns what an op's reference gives."""
    with np.errstate(all="ignore"):
        return find_reference(ops.get(id), STANDARD).compute(*arrays, **named)


def test_the_prefix_sums_of_positive_floats_never_fall(backend):
    x = f32([0.7, 0.9, 0.8, 0.5, 0.9, 0.9, 0.9, 0])
    sums = ops.collection.scan(x)
    assert (np.diff(sums) >= 0).all()
    assert sums[-1] == T.sum(x)


PREFIXES = {
    "ordinary": lambda x: x,
    "ties": lambda x: np.round(abs(x) * 2000),
    "probabilities": lambda x: np.exp(-abs(x) * 30),
    "a tie that a tiny term breaks": lambda x: np.concatenate([[1e-30], np.round(abs(x) * 2000)]),
    "cancelling": lambda x: np.stack([x * 1e30, x, x * -1e30], axis=1).ravel()[: len(x)],
    "subnormal": lambda x: x * 1e-42,
    "infinite": lambda x: np.where(np.arange(len(x)) == 40_000, np.inf, x),
}


@pytest.mark.slow_for("ordinary", "probabilities", "infinite")
@pytest.mark.parametrize("kind", PREFIXES)
@pytest.mark.parametrize("dtype", [f32, slow(ml_dtypes.bfloat16)])
def test_each_prefix_is_exact_across_tiles_and_windows(device, kind, dtype):
    x = PREFIXES[kind](normal(70_001)).astype(dtype)
    expected = defined("collection.scan", x, exclusive=False, dtype=dtype, exact=True)
    same_bits(ops.collection.scan(x), expected.astype(dtype))


@pytest.mark.parametrize("tie_at", [2, 70_000])
def test_a_tiny_value_decides_a_later_tie_of_prefixes(backend, tie_at):
    x = np.zeros(70_001, np.float32)
    x[[0, 1, tie_at]] = 2**24, 1e-30, 1
    assert ops.collection.scan(x)[tie_at - 1 : tie_at + 1].tolist() == [2**24, 2**24 + 2]


def test_prefixes_and_products_are_the_same_in_windows(windowed):
    x = np.exp(normal(40_001) / 100)
    with vyre.use(open_backend("cpu")):
        expected = ops.collection.scan(x), T.prod(x.astype(np.float64))
    same_bits(ops.collection.scan(x), expected[0])
    assert T.prod(x.astype(np.float64)) == expected[1]


@pytest.mark.slow
def test_a_constant_row_normalises_to_zero(backend):
    for shape, axis in (((2, 768), 1), ((768, 2), 0)):
        x = np.full(shape, 123456.7, f32)
        same_bits(T.layer_norm(x, axis=axis), np.zeros(shape, f32))


@pytest.mark.slow
def test_a_row_is_normalised_alike_however_it_lies(backend):
    # Rows of 64 take the short way where they can, and columns always the long one.
    rows = normal(8, 64)
    rows[1, ::2], rows[1, 1::2] = rows[0, :32], -rows[0, :32]
    rows[2], rows[3], rows[4, 5], rows[5, 7] = rows[2] * 1e-40, rows[3] * 1e30, np.nan, -np.inf
    rows[6] = np.round(rows[6] * 2**20) + 2**24
    for id, arrays, named in (
        ("tensor.softmax", [], {}),
        ("tensor.layer_norm", [f32(2), f32(1)], {"eps": 1e-5}),
    ):
        expected = defined(id, rows, *map(np.asarray, arrays), axis=1, **named)
        same_bits(ops.get(id)(rows, *arrays), expected)
        same_bits(ops.get(id)(rows.T.copy(), *arrays, axis=0), expected.T)


def test_masked_padding_changes_no_bit_of_a_softmax(backend):
    x = normal(3, 37) * 5
    padded = np.pad(x, [(0, 0), (0, 91)], constant_values=-np.inf)
    same_bits(T.softmax(padded), np.pad(T.softmax(x), [(0, 0), (0, 91)]))


PRODUCTS = {
    "ordinary": lambda a, b: (a, b),
    "underflowing": lambda a, b: (a * f32(2**-70), b * f32(2**-70)),
    "subnormal": lambda a, b: (a * f32(2**-130), b * f32(2**100)),
    "at the edge of ordinary": lambda a, b: (np.sign(a) * (1 + abs(a) % 1) * f32(2**-50), b),
    "huge": lambda a, b: (a * f32(2**62), b * f32(2**62)),
    "cancelling": lambda a, b: (a[:, np.arange(300) // 2], b[np.arange(300) // 2] * SIGNS),
    "special": lambda a, b: (np.where(a > 3, np.inf, a), np.where(b > 3.5, np.nan, b.round())),
}
SIGNS = f32([[1], [-1]] * 150)


@pytest.mark.parametrize("kind", PRODUCTS)
def test_a_row_of_a_product_is_the_same_alone_and_in_a_batch(backend, kind):
    a, b = PRODUCTS[kind](normal(40, 300), normal(300, 48))
    expected = defined("tensor.matmul", a, b)
    same_bits(T.matmul(a, b), expected)
    same_bits(T.matmul(a[0], b), expected[0])


@pytest.mark.parametrize("kind", PRODUCTS)
def test_the_hardwares_products_let_no_subnormal_through(reference, kind):
    """The interpreter flushes them, as a device may."""
    op, (a, b) = ops.get("tensor.matmul"), PRODUCTS[kind](normal(40, 300), normal(300, 48))
    a, b = a[:, :140], b[:140]
    case = cases.Case(op.settle({"T": type_of(a.dtype)}), (), {}, (a.shape, b.shape)).holding(
        [a, b]
    )
    (found,) = cases.dispatch(reference, op, op.program(variant="fused", T="F32"), case)
    assert found == defined("tensor.matmul", a, b).tobytes()


@pytest.mark.parametrize("dtype", [f32, slow(np.float16), slow(np.float64)])
def test_a_long_product_adds_its_runs_level_by_level_and_ignores_zeros_at_its_end(device, dtype):
    a, b = (normal(*shape, dtype=dtype) for shape in ((32, 16_500), (16_500, 32)))
    expected = defined("tensor.matmul", a[:2], b[:, :2])
    same_bits(T.matmul(a, b)[:2, :2], expected)
    same_bits(
        T.matmul(np.pad(a[:2], [(0, 0), (0, 999)]), np.resize(b[:, :2], (17_499, 2))), expected
    )


@pytest.mark.slow
def test_a_dot_product_of_three_levels_and_more(device):
    x, y = normal(2, 128**3 + 5)
    assert T.matmul(x, y) == defined("tensor.matmul", x, y)


@pytest.mark.sampled
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_a_stack_times_one_matrix_gives_the_product_of_each_of_its_matrices(windowed, dtype):
    rng = np.random.default_rng(0)
    a, b = ((rng.normal(size=each) * 9).astype(dtype) for each in ((20, 3, 7, 50), (50, 33)))
    expected = np.array([ops.tensor.matmul(each, b) for each in a.reshape(-1, 7, 50)[::20]])
    x, swapped = vyre.asarray(a), vyre.asarray(a.swapaxes(2, 3)).mT
    for left, right in ((x, b), (swapped, b), (x, b[None, None, None])):
        same_bits((left @ right).numpy().reshape(-1, 7, 33)[::20], expected)
    same_bits((x @ b[:, 0])[0, 0], expected[0, :, 0])
    assert (x[:0] @ b).shape == (0, 3, 7, 33)
