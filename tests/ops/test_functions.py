"""The float functions are correctly rounded, by their own kernels and by their estimates."""

import ml_dtypes
import numpy as np
import pytest

import vyre
from tests.conftest import open_backend
from tests.support.arrays import same_bits
from tests.support.oracles import agrees
from vyre import ops
from vyre.backends import selection
from vyre.frontend.unit import Linker
from vyre.ir import Type
from vyre.ir.types import FLOATS, NARROW_FLOATS, type_of
from vyre_conform import cases
from vyre_conform.library import STANDARD
from vyre_conform.reference import find_reference
from vyre_conform.search.forms import Form
from vyre_conform.subject import Subject
from vyre_tools import coefficients

T = ops.tensor
FUNCTIONS = [
    spec
    for spec in ops.specs()
    if spec.id.startswith("tensor.") and spec.elementwise and spec.variants and not spec.replaced_by
]
f32, f64 = np.float32, np.float64


def both_ways(op, *operands):
    """Asserts that the kernel and the estimate both give the reference's bytes."""
    settings = op.settle({"T": type_of(operands[0].dtype)})
    case = cases.Case(settings, ()).holding(operands)
    expected = cases.expect(op, find_reference(op, STANDARD), case)
    for variant in (None, "estimate"):
        program = op.program(variant=variant, **settings)
        found = cases.dispatch(selection.current(), op, program, case)
        same_bits(*(np.frombuffer(each[0], operands[0].dtype) for each in (found, expected)))


@pytest.mark.parametrize(
    ("name", "operands"),
    [
        ("log1p", [np.uint32([0x35400003, 0xB53FFFFD]).view(f32)]),
        ("exp", [f64([2.0**-53, -(2.0**-54), 2.0**-53 * (1 - 2.0**-53), -745.1332191019412])]),
        ("sigmoid", [f32([2.0**-23, -(2.0**-24), 3 * 2.0**-23])]),
        ("sigmoid", [f64([2.0**-52, -(2.0**-53), 3 * 2.0**-52])]),
        ("gelu", [np.uint32([1, 3, 0x80000001, 0x80000003, 0x00FFFFFF]).view(f32)]),
        ("sin", [f64([6381956970095103 * 2.0**797, 1.7976931348623157e308, np.pi])]),
        ("cos", [f64([6381956970095103 * 2.0**797, np.pi / 2])]),
        ("hypot", [f32([5793 * 2 * 2048, 3 * 5592407]), f32([5793**2 - 2048**2, 4 * 5592407])]),
        ("hypot", [f32([3 * 3355445, 3 * 3355447]), f32([4 * 3355445, 4 * 3355447])]),
        ("atan2", [np.uint32([1, 3, 5]).view(f32), f32([2, 2, 2])]),
        ("atan2", [np.uint64([1, 3, 5]).view(f64), f64([2, 2, 2])]),
        ("pow", [f32([4097, 4099, 257**2, 2, 0.5, 259]), f32([2, 2, 1.5, -150, 150, 3])]),
        ("pow", [f64([134217727, 2, 1 - 2.0**-53, 1 - 2.0**-53]), f64([2, -1075, 0.5, -1])]),
    ],
)
def test_results_that_are_ties_or_very_near_them(reference, name, operands):
    both_ways(ops.get(f"tensor.{name}"), *operands)


@pytest.mark.slow
@pytest.mark.parametrize("type", NARROW_FLOATS)
@pytest.mark.parametrize("op", FUNCTIONS, ids=lambda op: op.id)
def test_every_narrow_float(op, type):
    every = np.arange(1 << 16, dtype=np.uint16).view(type.dtype)
    with vyre.use(open_backend("reference")):
        both_ways(op, *[every, np.random.default_rng(0).permutation(every)][: len(op.inputs)])


def ordinary_operands(op, type, count):
    rng = np.random.default_rng(0)
    low, high = {"acosh": (1.01, 9), "asin": (-1, 1), "acos": (-1, 1), "atanh": (-1, 1)}.get(
        op.python_name, (0.01, 4)
    )
    return [rng.uniform(low, high, count).astype(type.dtype) for _ in op.inputs]


@pytest.mark.parametrize(
    ("op", "type"),
    [
        pytest.param(op, type, id=f"{op.id}-{type}", marks=[] if quick else pytest.mark.slow)
        for op in FUNCTIONS
        for type in FLOATS
        for quick in [op.python_name in ("gelu", "pow", "tan") and type in (Type.F32, Type.F64)]
    ],
)
def test_an_estimate_seldom_declines_and_is_right_when_it_does_not(reference, op, type):
    settings = op.settle({"T": type})
    case = cases.Case(settings, ()).holding(ordinary_operands(op, type, 5000))
    program = Form(Subject(op, STANDARD), settings, "estimate").build(Linker(op.key, op))
    found, expected = (
        np.frombuffer(outcome[0], type.dtype)
        for outcome in (
            cases.dispatch(reference, op, program, case),
            cases.expect(op, find_reference(op, STANDARD), case),
        )
    )
    decided = ~np.isnan(found)
    assert decided.mean() > 0.99
    same_bits(found[decided], expected[decided])


def test_functions_in_a_fused_chain_give_the_bits_of_their_own_calls(device):
    def formula(x, y):
        return T.log1p(T.exp(x * y) + 0.5) - y

    x, y = (
        vyre.asarray(each) for each in np.random.default_rng(0).normal(0, 9, (2, 999)).astype(f32)
    )
    assert "5 ops fused into one pass" in vyre.compile(formula).plan(x, y).explain()
    with vyre.use(open_backend("reference")):
        expected = formula(x.numpy(), y.numpy())
    same_bits(vyre.compile(formula)(x, y), expected)


def test_a_function_fused_into_a_sum_counts_no_padding():
    total, x = vyre.compile(lambda x: T.sum(T.exp(x))), np.linspace(-3, 3, 1001, dtype=f32)
    assert "1 fused into the loads" in total.plan(x).explain()
    assert total(x) == T.sum(T.exp(x))


def test_a_function_keeps_a_float_type_and_widens_integers(reference):
    for given, result in [
        (np.float16, np.float16),
        (ml_dtypes.bfloat16, ml_dtypes.bfloat16),
        (np.int16, f32),
        (np.int32, f64),
    ]:
        assert T.exp(np.ones(2, given)).dtype == result
    assert T.log2(8) == 3.0
    assert T.exp(1.0) == np.e


def test_the_variance_of_narrow_integers_is_a_double(reference):
    x = vyre.asarray(np.int16([30000, 30002, 30000, 30001]))
    assert (T.var(x).dtype, T.std(x).dtype) == (np.float64, np.float64)
    assert T.var(x).item() == 0.6875


def test_a_narrow_fused_multiply_add_is_rounded_once(reference):
    # Each product is a tie, which only the tiny addend breaks.
    for dtype, a, tiny in [(np.float16, 45, 2.0**-24), (ml_dtypes.bfloat16, 17, 2.0**-130)]:
        factors = np.array([[a, a], [a + 2, a + 2]], dtype)
        agrees("tensor.fma", *factors, np.array([tiny, -tiny], dtype))


@pytest.mark.slow
def test_the_coefficients_are_those_that_their_script_derives():
    assert coefficients.PATH.read_text() == coefficients.text()
