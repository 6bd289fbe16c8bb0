"""Products of integers and residues equal NumPy's and FLINT's, in planes of bytes or directly."""

import flint
import numpy as np
import pytest

import vyre
from tests.conftest import DEVICES, open_backend
from tests.support.arrays import random_array, same
from tests.support.sweeps import slow
from vyre import ops
from vyre.ir.types import type_of
from vyre.spec.domains import over
from vyre_conform import cases

GOLDILOCKS = 2**64 - 2**32 + 1
PADIC = vyre.domain("padic", p=5, k=8)
RAGGED = ((2, 70, 45), (45, 67)), ((131, 100), (2, 100, 260)), ((3, 1100), (1100, 4))


def field(p):
    return vyre.domain("finite_field", p=p)


def by_flint(a, b, modulus):
    if max(a.ndim, b.ndim) > 2:
        stacks = (x if x.ndim > 2 else [x] * 2 for x in (a, b))
        return np.array([by_flint(x, y, modulus) for x, y in zip(*stacks, strict=True)])
    product = flint.nmod_mat(a.tolist(), modulus) * flint.nmod_mat(b.tolist(), modulus)
    return np.array([[*map(int, row)] for row in product.tolist()], a.dtype)


def residues(modulus, shape, seed):
    return random_array(np.uint64 if modulus >> 32 else np.uint32, shape, seed) % modulus


@pytest.fixture(params=["tensor_cores", "vectors", "portable"])
def in_planes(request):
    """Returns a product that takes planes at any size, in a variant on a backend that suits it."""
    cuda = "cuda" if "cuda" in DEVICES else "reference"
    shaders = "gpu" if "gpu" in DEVICES else "lavapipe"
    on = open_backend({"tensor_cores": cuda, "vectors": "cpu", "portable": shaders}[request.param])
    variant = None if request.param == "portable" else request.param

    def multiply(a, b, dtype, domain=None, **constants):
        op = over(ops.get("tensor.matmul"), domain or vyre.domain("integer"))
        settings = op.settle({"T": type_of(a.dtype), "dtype": type_of(np.dtype(dtype))})
        program = op.program(variant=variant, BYTE_DEPTH=1, **constants, **settings)
        assert "left_blocks" in program.buffer
        case = cases.Case(settings, (), cases.complete_parameters(op, {}), (a.shape, b.shape))
        (data,) = cases.dispatch(on, op, program, case.holding([a, b]))
        return np.frombuffer(data, dtype).reshape((np.zeros(a.shape) @ np.zeros(b.shape)).shape)

    return multiply


on_tensor_cores = pytest.mark.parametrize("in_planes", ["tensor_cores"], indirect=True)


def check_integers(multiply, operands, dtype):
    for shapes in RAGGED:
        a, b = (random_array(operands, shape, seed) for seed, shape in enumerate(shapes))
        same(multiply(a, b, dtype), a.astype(dtype) @ b.astype(dtype))


@pytest.mark.slow_for("portable")
@pytest.mark.parametrize(("operands", "dtype"), [("i1", "i4"), slow("u1", "u1"), slow("u1", "i8")])
def test_ragged_bytes_are_one_plane(in_planes, operands, dtype):
    check_integers(in_planes, operands, dtype)


@pytest.mark.slow
@on_tensor_cores
@pytest.mark.parametrize(
    ("operands", "dtype"),
    [x.split() for x in ("i4 i4", "i2 i8", "u2 u2", "u4 u8", "i2 u4", "i8 i8")],
)
def test_ragged_integers_are_several(in_planes, operands, dtype):
    check_integers(in_planes, operands, dtype)


@pytest.mark.slow_for("portable")
@pytest.mark.parametrize("p", [65521, slow(251), slow(GOLDILOCKS), slow(2**64 - 59)])
def test_ragged_residues_equal_flints(in_planes, p):
    for shapes in RAGGED:
        a, b = (residues(p, shape, seed) for seed, shape in enumerate(shapes))
        same(in_planes(a, b, a.dtype, field(p)), by_flint(a, b, p))


@pytest.mark.slow
@on_tensor_cores
@pytest.mark.parametrize(
    ("value", "dtype", "p"),
    [
        (np.int8(-128), "i8", None),
        (np.uint64(2**64 - 60), "u8", 2**64 - 59),
        (np.uint8(255), "u8", None),
        (np.uint32(2**32 - 1), "u8", None),
        (np.uint32(2**32 - 6), "u4", 2**32 - 5),
    ],
)
def test_the_longest_span_of_the_greatest_factors_is_exact(in_planes, value, dtype, p):
    depth = 33_000 if value.itemsize < 8 else 4200
    a = np.full((1, depth), value)
    found = in_planes(a, a.T.copy(), dtype, p and field(p), LEAST_WORKGROUPS=1)
    assert found.item() == int(value) ** 2 * depth % (p or 2**64)


@on_tensor_cores
def test_skipped_steps_change_nothing(in_planes):
    rng = np.random.default_rng(0)
    powers = rng.choice([0, 3, 4, 5, 8], (2, 40)).repeat(32, 1)[:, :1270]
    a, b = residues(5**8, (130, 1270), 0), residues(5**8, (1270, 70), 1)
    a, b = a * 5 ** powers[0] % 5**8, b * 5 ** powers[1, :, None] % 5**8
    a[77, 1269] = b[1269, 69] = 1
    a, b = a.astype(np.uint32), b.astype(np.uint32)
    same(in_planes(a, b, "u4", PADIC, LEAST_WORKGROUPS=1), by_flint(a, b, 5**8))


@pytest.mark.slow
@pytest.mark.parametrize("p", [2**31 - 1, GOLDILOCKS])
def test_an_inner_axis_of_a_million_overflows_no_total(device, p):
    a = np.full((32, 2**20), p - 1, np.min_scalar_type(p))
    a[1] = residues(p, 2**20, 0)
    x = vyre.asarray(a, domain=field(p))
    same((x @ x.T).numpy()[:2, :2], by_flint(a[:2], a[:2].T, p))


@pytest.mark.slow_for("u1", "i1")
@pytest.mark.sampled
@pytest.mark.parametrize(("operands", "dtype"), [("i1", "i1"), ("u1", "i4"), ("i2", "i8")])
def test_a_dtype_is_numpys(backend, operands, dtype):
    for shapes in (((40, 33), (33, 35)), ((5,), (2, 5, 3))):
        a, b = (random_array(operands, shape, seed) for seed, shape in enumerate(shapes))
        same(ops.tensor.matmul(a, b, dtype=dtype), np.matmul(a, b, dtype=dtype))


def test_the_op_gives_bytes_32_bits_and_the_operator_wraps_them(reference):
    a = np.full((1, 4), 100, np.int8)
    same(ops.tensor.matmul(a, a.T), np.int32([[40_000]]))
    for other in (a.T, vyre.asarray(a).T):
        same(vyre.asarray(a) @ other, a @ a.T)


@pytest.mark.slow
@pytest.mark.parametrize("value", [np.int8(-128), np.uint8(255)])
def test_a_million_products_of_bytes_overflow_no_total(device, value):
    a = np.full((256, 2**20), value)
    same(ops.tensor.matmul(a, a.T, dtype="i8"), np.full((256, 256), int(value) ** 2 << 20))


@pytest.mark.parametrize(("operands", "dtype"), [("i4", "i1"), ("f4", "f8"), ("i1", "f4")])
def test_a_dtype_is_only_a_wider_integer(operands, dtype):
    with pytest.raises(vyre.VyreError, match=r"nor a wider type of integer.*Fix: "):
        ops.tensor.matmul(np.ones(2, operands), np.ones(2, operands), dtype=dtype)
