"""Each function gives what array-api-strict gives, called plainly and compiled."""

import inspect
import math

import array_api_strict as strict
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import vyre

EXACT = """abs ceil conj floor isfinite isinf isnan negative positive real reciprocal round sign
signbit sqrt square trunc add copysign divide equal greater greater_equal less less_equal maximum
minimum multiply nextafter not_equal remainder subtract"""
ROUNDED = """acos acosh asin asinh atan atanh cos cosh exp expm1 log log1p log2 log10 sin sinh tan
tanh atan2 hypot logaddexp pow"""
OF_INTEGERS = """bitwise_and bitwise_invert bitwise_or bitwise_xor ceil floor_divide maximum round
sign"""
OF_BOOLEANS = "logical_and logical_not logical_or logical_xor"
ELEMENTWISE = [
    (name, dtype, tolerance)
    for names, dtype, tolerance in (
        (EXACT, np.float32, 0),
        (ROUNDED, np.float32, 1e-5),
        (OF_INTEGERS, np.int16, 0),
        (OF_BOOLEANS, bool, 0),
    )
    for name in names.split()
]


def on_host(result):
    if isinstance(result, tuple | list):
        return [*map(on_host, result)]
    return [np.from_dlpack(result)]


def assert_same(ours, theirs, tolerance=0):
    for a, b in zip(ours, theirs, strict=True):
        if isinstance(a, list):
            assert_same(a, b, tolerance)
        else:
            np.testing.assert_allclose(a, b, tolerance, tolerance * 1e-30, strict=True)


@np.errstate(all="ignore")
def compare(function, *hosts, tolerance=0, compiled=True):
    ours = on_host(function(vyre, *map(vyre.asarray, hosts)))
    assert_same(ours, on_host(function(strict, *map(strict.asarray, hosts))), tolerance)
    if compiled:
        assert_same(on_host(vyre.compile(function)(vyre, *map(vyre.asarray, hosts))), ours)


def test_every_function_of_the_standard_has_its_parameters():
    names = {x for x in strict.__all__ if inspect.isfunction(getattr(strict, x))}
    names = {x for x in names if "array_api_strict" not in x}
    assert len(names) >= 130
    for name in names:
        ours, theirs = (inspect.signature(getattr(xp, name)).parameters for xp in (vyre, strict))
        named = {
            k for k, x in theirs.items() if x.kind in (x.KEYWORD_ONLY, x.POSITIONAL_OR_KEYWORD)
        }
        assert named - {"arrays"} <= ours.keys(), name
        assert getattr(vyre, name).__doc__


@pytest.mark.parametrize(("name", "dtype", "tolerance"), ELEMENTWISE)
@settings(max_examples=8)
@given(data=st.data())
def test_an_elementwise_function(name, dtype, tolerance, data):
    count, length = len(inspect.signature(getattr(strict, name)).parameters), 24
    hosts = [data.draw(npst.arrays(dtype, length)) for _ in range(count)]
    compare(lambda xp, *xs: getattr(xp, name)(*xs), *hosts, tolerance=tolerance, compiled=False)


ALONG_AXES = {
    "sum": lambda xp, x: xp.sum(x, axis=(0, 2), keepdims=True),
    "sum of nothing": lambda xp, x: xp.sum(x, axis=()),
    "prod": lambda xp, x: xp.prod(x, axis=(-1, 1)),
    "extremes": lambda xp, x: (xp.max(x, axis=(1, 2)), xp.min(x), xp.argmax(x, axis=1)),
    "moments": lambda xp, x: (xp.mean(x, axis=0), xp.std(x, axis=(0, 1), correction=0.5)),
    "truth": lambda xp, x: (xp.all(x, axis=1), xp.any(x), xp.count_nonzero(x, axis=(0, 1))),
    "cumulative_sum": lambda xp, x: xp.cumulative_sum(x, axis=1, include_initial=True),
    "cumulative_prod": lambda xp, x: xp.cumulative_prod(x, axis=-1),
    "diff": lambda xp, x: xp.diff(x, axis=0, n=2, prepend=x),
    "sort": lambda xp, x: (xp.sort(x, axis=0), xp.argsort(x, axis=1, descending=True)),
    "search": lambda xp, x: xp.searchsorted(xp.sort(x[0, 0, :]), x, side="right"),
    "isin": lambda xp, x: xp.isin(whole := xp.astype(x, xp.int32), whole[0, :, 0]),
    "nonzero": lambda xp, x: xp.nonzero(x),
    "unique": lambda xp, x: xp.unique_all(xp.abs(x)),
    "where": lambda xp, x: (xp.where(x > 0, x, 1.5), xp.clip(x, -1.0, 2.0), xp.clip(x, max=1.0)),
    "join": lambda xp, x: (xp.stack([x, -x], axis=2), xp.concat([x, x], axis=None)),
    "views": lambda xp, x: (xp.flip(x, axis=1), xp.moveaxis(x, 0, -1), *xp.unstack(x.mT)),
    "axes": lambda xp, x: xp.squeeze(xp.expand_dims(x, (0, -1)), 0),
    "repeat": lambda xp, x: (xp.repeat(x, 2, axis=1), xp.tile(x, (2, 1, 1, 3))),
    "counts": lambda xp, x: xp.repeat(x, xp.arange(x.shape[0]), axis=0),
    "roll": lambda xp, x: (xp.roll(x, (1, -5), axis=(0, 2)), xp.roll(x, 3)),
    "take": lambda xp, x: xp.take(x, xp.asarray([-1, 0, 0]), axis=1),
    "take_along_axis": lambda xp, x: xp.take_along_axis(x, xp.argsort(x)[:1, ...] - 1, axis=-1),
    "triangles": lambda xp, x: (xp.tril(x, k=-1), xp.triu(x), xp.ones_like(x, dtype=xp.int8)),
    "products": lambda xp, x: (xp.vecdot(x, x, axis=-2), xp.tensordot(x, x, axes=([0, 2], [0, 2]))),
}


@pytest.mark.slow_for("cumulative_prod", "cumulative_sum", "sort", "unique")
@pytest.mark.parametrize("name", ALONG_AXES)
@settings(max_examples=5)
@given(
    npst.arrays(
        np.float32,
        npst.array_shapes(min_dims=3, max_dims=3),
        elements=st.integers(-4, 4),
        fill=st.nothing(),
    )
)
def test_a_function_along_axes(name, host):
    compare(ALONG_AXES[name], host, tolerance=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        lambda xp: (xp.arange(7), xp.arange(5, -4, -3, dtype=xp.int8), xp.arange(0.5, 2, 0.25)),
        lambda xp: (xp.linspace(-1, 0.3, 7), xp.linspace(0, 1, 4, endpoint=False), xp.arange(0)),
        lambda xp: (xp.eye(3, 4, k=1), xp.zeros(()), xp.ones((2, 0)), xp.full((2,), True)),
        lambda xp: xp.meshgrid(xp.arange(2), xp.arange(3), xp.arange(4)),
        lambda xp: (xp.isin(x := xp.arange(3, dtype=xp.uint64), 1), xp.isin(5, x)),
        lambda xp: xp.ones((2, 3))[xp.ones((2, 0), dtype=xp.bool)],
        lambda xp: xp.broadcast_arrays(xp.arange(2), xp.ones((3, 1))),
        lambda xp: xp.unique_counts(xp.asarray([math.nan, 1.0, math.nan, 1.0])),
        lambda xp: xp.cumulative_sum(
            xp.asarray([[1, math.inf, 2], [-math.inf, 1, math.inf], [1, 2, 3]]), axis=1
        ),
    ],
)
def test_a_function_of_no_array(function):
    compare(function)


def test_each_running_sum_of_a_line_is_exact():
    lines = vyre.asarray([[1e30, 1.0, -1e30], [1.0, 2.0, 3.0]])
    assert vyre.cumulative_sum(lines, axis=1).tolist() == [[1e30, 1e30, 1], [1, 3, 6]]


@pytest.mark.slow
def test_a_running_product_overflows_only_where_its_value_does():
    assert vyre.cumulative_prod(vyre.arange(40, dtype="float32")).tolist() == [0] * 40
    swings = np.tile([1e-300, 1e300, 1e300, 1e-300], 300)
    np.testing.assert_allclose(vyre.cumulative_prod(swings).numpy(), np.cumprod(swings), 1e-12)
    assert vyre.cumulative_prod([2.0**-1074, 2.0**1023, -math.inf]).tolist()[::2] == [
        5e-324,
        -math.inf,
    ]


def test_top_k_takes_the_earlier_of_equal_elements():
    values, indices = vyre.top_k(vyre.asarray([[1, 5, 3, 5], [9, 0, 9, 9]]), 2)
    assert (values.tolist(), indices.tolist()) == ([[5, 5], [9, 9]], [[1, 3], [0, 2]])


@pytest.mark.parametrize("name", vyre.__array_namespace_info__().dtypes())
def test_the_facts_about_a_type_are_the_standards(name):
    ours, theirs = getattr(vyre, name), getattr(strict, name)
    for kind in (
        "bool",
        "signed integer",
        "integral",
        "real floating",
        "complex floating",
        "numeric",
    ):
        assert vyre.isdtype(ours, kind) == strict.isdtype(theirs, kind)
    if name != "bool":
        info = "iinfo" if "int" in name else "finfo"
        facts, expected = getattr(vyre, info)(ours), getattr(strict, info)(theirs)
        assert facts[:-1] == tuple(getattr(expected, each) for each in facts._fields[:-1])
        assert vyre.result_type(ours, 1) == ours


def test_what_a_function_makes_is_on_the_device_of_its_operand(reference):
    with vyre.use("cpu"):
        x = vyre.asarray([[3, 1], [2, 4]])
    moved = x.to_device(vyre.__array_namespace_info__().default_device())
    assert (moved.device.id, moved.tolist()) == ("reference", x.tolist())
    assert vyre.zeros_like(x).device is x.device is vyre.arange(3, device="cpu").device


@pytest.mark.parametrize(
    "call",
    [
        lambda x: vyre.sum(x, axis=2),
        lambda x: vyre.sum(x, axis=(0, -2)),
        lambda x: vyre.squeeze(x, 0),
        lambda x: vyre.reshape(x.T, -1, copy=False),
        lambda x: vyre.asarray([1], copy=False),
        lambda x: vyre.cumulative_sum(x),
        lambda x: vyre.top_k(x, 4),
        lambda x: vyre.arange(200, dtype=vyre.int8),
        lambda x: vyre.repeat(x, [1, -1], axis=0),
    ],
)
def test_a_bad_argument_is_a_value_error_with_a_fix(call):
    with pytest.raises(ValueError, match="Fix: "):
        call(vyre.ones((2, 3)))
