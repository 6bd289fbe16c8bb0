"""The float ops, bit for bit on every backend."""

from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import vyre
from tests.conftest import DEVICES, open_backend
from tests.support.arrays import same, same_bits
from tests.support.oracles import agrees
from vyre import ops
from vyre.ir import Type
from vyre_conform.cases import input_types, witnesses
from vyre_conform.floats import canonical

FLOAT = ops.primitive.float
SPECS = [spec for spec in ops.specs() if spec.id.startswith("primitive.float.")]
UNARY = [spec for spec in SPECS if len(spec.inputs) == 1 and not spec.variants]
"""The others are in test_every_float.py."""
f32 = np.float32


def from_bits(*words):
    return np.array(words, np.uint32).view(f32)


def operands(count, arity=2):
    return witnesses.operands([Type.F32] * arity, count)


def test_the_cases_that_drivers_get_wrong(backend):
    large = vyre.asarray(f32([1e8]))
    same_bits(vyre.compile(lambda x: (x + 1) - x)(large), f32([0]))
    same_bits(FLOAT.f32_add(from_bits(1), from_bits(1)), from_bits(2))
    same_bits(1 / vyre.asarray(f32([3])), from_bits(0x3EAAAAAB))
    nan = vyre.asarray(from_bits(0xFF812345))
    assert ((nan == nan).item(), (nan != nan).item()) == (False, True)
    same_bits(nan * 1, from_bits(0x7FC00000))
    same_bits(-nan, from_bits(0x7F812345))


@pytest.mark.slow_for("opengl")
def test_every_op_on_random_bits_ties_and_specials(backend):
    for spec in SPECS:
        count = 5000 if spec.id.endswith("fma") or spec.variants else 100_000
        agrees(spec.id, *witnesses.operands(input_types(spec, {}), count, spec.boundary_values, 1))


@pytest.mark.slow_for("opengl")
@pytest.mark.parametrize("id", ["floor_div", "mod", "pow"])
def test_the_operators_that_take_several_steps(backend, id):
    agrees(f"tensor.{id}", *operands(10_000 if id == "pow" else 100_000))


def test_results_that_are_nearly_exact_or_nearly_ties(backend):
    a, b = operands(5000)
    with np.errstate(all="ignore"):
        agrees("primitive.float.f32_fma", a, b, -(a * b))
        agrees("primitive.float.f32_div", a * b, b)
        agrees("primitive.float.f32_sqrt", np.nextafter(a * a, b))
        agrees("primitive.float.f32_add", a, np.spacing(a) / 2)


def test_every_half_converts_and_returns(backend):
    for dtype in (np.float16, ml_dtypes.bfloat16):
        x = np.arange((1 << 16) - 1, dtype=np.uint16).view(dtype)
        with np.errstate(invalid="ignore"):
            same_bits(vyre.asarray(x).astype(f32), canonical(x.astype(f32)))
            same_bits(vyre.asarray(x).astype(f32).astype(dtype), canonical(x))


def test_an_integer_is_rounded_to_bf16_once(backend):
    just_over_a_tie = np.uint64([(257 << 40) + 1])
    assert float(ops.tensor.astype(just_over_a_tie, "BF16")[0]) == 258 << 40


def test_a_power_near_one_keeps_its_precision(backend):
    near = f32(1) + np.arange(-500, 500, dtype=f32) * f32(2**-24)
    agrees("tensor.pow", near, f32(80) / np.maximum(np.abs(near - 1), f32(1e-9)))
    same_bits(vyre.asarray(np.arange(-99, 99, dtype=f32)) ** 2, np.arange(-99, 99, dtype=f32) ** 2)


def test_odd_functions_keep_the_sign_of_zero(backend):
    for function in (FLOAT.f32_sin, FLOAT.f32_tanh):
        same_bits(function(f32([0.0, -0.0])), f32([0.0, -0.0]))


def test_operators_equal_numpys_fused_or_not(windowed):
    def formula(x, y):
        return abs(-(x * y + x) / (y - 0.1) + 3) * (x < y).astype(f32)

    x, y = operands(40_000)
    with np.errstate(all="ignore"):
        expected = canonical(formula(x, y))
    same_bits(formula(vyre.asarray(x), vyre.asarray(y)), expected)
    same_bits(vyre.compile(formula)(x, y), expected)
    assert "10 ops fused into one pass" in vyre.compile(formula).plan(x, y).explain()


def test_the_two_zeros_are_different_constants(reference):
    scaled = vyre.compile(lambda x, factor: x * factor)
    same_bits([scaled(f32([1]), zero)[0] for zero in (0.0, -0.0)], f32([0.0, -0.0]))


def test_host_values_become_floats_only_without_loss(reference):
    assert ops.tensor.add(1, 0.1) == 1.1
    assert FLOAT.f32_add(2**24, 2**100) == 2.0**100
    same(FLOAT.f32_neg(np.float16([0.1])), -np.float16([0.1]).astype(f32))
    same(ops.tensor.neg([2**100, 0.5]), -np.float64([2**100, 0.5]))
    odd_nan = np.uint16([0x7C01]).view(np.float16)
    for each in (odd_nan, vyre.asarray(odd_nan)):
        same_bits(FLOAT.f32_neg(each), from_bits(0xFFC00000))
    x, integers = vyre.asarray(f32([1])), vyre.asarray([1])
    same(x + (2**24 + 1), f32([1]) + (2**24 + 1))
    same(x + integers, np.float64([2]))
    same(integers * 0.5, np.float64([0.5]))
    same(integers / 2, np.float64([0.5]))
    same(ops.collection.sort(np.array([0.1])), np.float64([0.1]))
    assert ops.collection.reduce([np.array([1e16 + 2]), np.array([-1e16])]) == 2.0
    assert ops.collection.reduce([np.float64(0.1), 1]) == 1.1
    same(ops.collection.unique(x)[0], f32([1]))
    for call, words in (
        (lambda: FLOAT.f32_neg(np.array([0.1])), "float64.*astype"),
        (lambda: FLOAT.f32_add(x, 2**24 + 1), "would round"),
        (lambda: ops.tensor.add(2**100, 1), "does not fit"),
        (lambda: FLOAT.f32_neg(integers), "astype"),
        (lambda: x & x, "does not take"),
        (lambda: vyre.asarray(x, "int32"), "astype"),
    ):
        with pytest.raises(vyre.VyreError, match=words):
            call()


@pytest.mark.slow
@pytest.mark.skipif("gpu" not in DEVICES, reason="it takes hours without a GPU")
@pytest.mark.parametrize("spec", UNARY, ids=lambda spec: spec.id)
def test_a_unary_op_on_every_input(spec):
    (type,), step = input_types(spec, {}), 1 << 22

    def check(start):
        bits = np.arange(min(step, 1 << type.bits), dtype=f"u{type.size}") + start
        with vyre.use(open_backend("gpu")):
            agrees(spec.id, bits.view(type.dtype))

    check(0)
    with ThreadPoolExecutor() as pool:
        list(pool.map(check, range(step, 1 << type.bits, step)))
