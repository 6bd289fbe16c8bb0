"""Complex Arrays give NumPy's results, and their parts are views."""

import inspect
from fractions import Fraction

import array_api_strict as strict
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import vyre
from tests.array.namespace.test_functions import ALONG_AXES, compare

ELEMENTWISE = """abs add conj divide equal exp imag isfinite isinf isnan log multiply negative
not_equal pow real reciprocal round sign sqrt square subtract tanh"""
UNORDERED = """sum prod truth cumulative_sum cumulative_prod diff nonzero join views repeat roll
take triangles products"""
PARTS = st.integers(-40, 40).map(lambda k: k / 8)
NUMBERS = st.builds(complex, PARTS, PARTS)
HOST = np.array([[1 + 2j, 3 - 4j, 0], [1j, -2, 1 + 2j]], np.complex64)


@pytest.fixture(autouse=True)
def _on_the_interpreter(reference):
    """The kernels are long, and each op's own test runs them on a device."""


@pytest.mark.parametrize("name", ELEMENTWISE.split())
@settings(max_examples=3)
@given(npst.arrays(np.complex64, (2, 12), elements=NUMBERS.filter(bool), fill=st.nothing()))
def test_an_elementwise_function(name, hosts):
    count = len(inspect.signature(getattr(strict, name)).parameters)
    function = lambda xp, *xs: getattr(xp, name)(*xs)  # noqa: E731
    compare(function, *hosts[:count], tolerance=1e-5, compiled=False)


@pytest.mark.slow_for("prod", "cumulative_prod")
@pytest.mark.parametrize("name", UNORDERED.split())
@settings(max_examples=2)
@given(npst.arrays(np.complex128, (2, 3, 2), elements=NUMBERS, fill=st.nothing()))
def test_a_function_along_axes(name, host):
    compare(ALONG_AXES[name], host, tolerance=1e-12)


@pytest.mark.parametrize(
    "function",
    [
        lambda xp, z: xp.sort(xp.concat([z, z * np.nan, z + complex(0, np.nan)], axis=None)),
        lambda xp, z: xp.unique_counts(z).counts,
        lambda xp, z: xp.isin(z, [1 + 2j, 0]),
        lambda xp, z: xp.isin(5, z, invert=True),
        lambda xp, z: xp.std(z, axis=1),
        lambda xp, z: z.real * 1j + z.astype(bool),
        lambda xp, z: (z + xp.arange(3)) / 2,
        lambda xp, z: xp.linspace(1, 2j, 5),
        lambda xp, z: z**3,
    ],
)
def test_a_result_has_numpys_type_and_value(function):
    ours, theirs = function(vyre, vyre.asarray(HOST)), function(np, HOST)
    np.testing.assert_allclose(ours.numpy(), theirs, 1e-6, strict=True)


def test_no_step_of_a_function_overflows_or_cancels():
    huge = vyre.asarray(1e308 + 1e308j)
    assert complex(huge / huge) == 1
    assert complex(vyre.log1p(1e-200 + 1e-200j)) == 1e-200 + 1e-200j
    assert complex(vyre.exp(710 + 1e-300j)).imag == pytest.approx(223399476.6161711)


@pytest.mark.slow_for("values0", "values1")
@pytest.mark.parametrize(
    "values", [[1e200 + 1e-200j, 2, 1j], [1e300j, 1e300j, 1e-300, 1e-300], [3 + 4j, 3 - 4j, 0, 5j]]
)
def test_a_product_keeps_a_part_that_is_far_the_smaller(values):
    exact = [(Fraction(1), Fraction(0))]
    for z in map(complex, values):
        (a, b), c, d = exact[-1], Fraction(z.real), Fraction(z.imag)
        exact.append((a * c - b * d, a * d + b * c))
    ours = vyre.cumulative_prod(vyre.asarray(values)).tolist()
    for k in (0, -1):
        assert [ours[k].real, ours[k].imag] == pytest.approx([*map(float, exact[1:][k])], 1e-15, 0)


def written_flat(xp, z):
    rows = z.T.real
    flats = [rows.flatten(), rows.ravel(), rows.reshape(-1), z.real.ravel(), z.imag.reshape(-1)]
    flats.append((plain := xp.zeros((3, 2), dtype=xp.float32)).flatten())
    for k, each in enumerate(flats):
        each[k] = 99
    rows += 1
    return z, rows, plain, *flats


@pytest.mark.parametrize("function", [written_flat, vyre.compile(written_flat)])
def test_a_flattened_part_is_a_view_only_where_numpys_is(function):
    for _ in range(3):
        ours, theirs = function(vyre, vyre.asarray(HOST)), written_flat(np, HOST.copy())
        assert [each.tolist() for each in ours] == [each.tolist() for each in theirs]


def test_a_compiled_write_to_a_copy_of_a_part_stays_in_the_copy():
    def write(part):
        part.reshape(-1)[0] = 7

    vyre.compile(write)((z := vyre.asarray(HOST)).T.imag)
    assert z.tolist() == HOST.tolist()


def test_the_parts_follow_memory_that_another_library_writes():
    with vyre.use("cpu") as cpu:
        z = vyre.asarray(HOST)
        z._is_shared = True
        imag, column = z.imag, z.real[:, 1]
        for step in range(1, 5):
            cpu.write(z._source.only, memoryview((now := HOST * step).tobytes()))
            assert (imag + 1).tolist() == (now.imag + 1).tolist()
            assert (imag.tolist(), column.tolist()) == (now.imag.tolist(), now.real[:, 1].tolist())
        column[...] = 9
        assert z[:, 1].tolist() == [9 - 16j, 9]


def test_a_wide_integer_may_stand_beside_a_complex_number():
    assert vyre.asarray([2**70, 2j]).tolist() == [2.0**70, 2j]


@pytest.mark.parametrize("convert", [int, float])
def test_a_complex_array_is_no_real_number(convert):
    with pytest.raises(TypeError, match="Fix: "):
        convert(vyre.asarray(1j))


def changed(z):
    real, rows = z.real, z.T.imag
    z += 1
    real[0] = 7
    rows[1] *= 2
    z[1].real = z[0].imag
    return real, rows


@pytest.mark.parametrize("function", [changed, vyre.compile(changed)])
def test_the_parts_are_views(function):
    ours, theirs = vyre.asarray(HOST), HOST.copy()
    views = function(ours), changed(theirs)
    ours.imag, theirs.imag = ours.real, theirs.real
    assert ours.tolist() == theirs.tolist()
    assert [each.tolist() for each in views[0]] == [each.tolist() for each in views[1]]


@pytest.mark.parametrize(
    "call",
    [
        lambda z: z < z,
        lambda z: z.max(),
        lambda z: z.astype("float32"),
        lambda z: vyre.asarray(HOST, "float64"),
        lambda z: vyre.asarray(z, "int64"),
        lambda z: vyre.floor(z),
        lambda z: vyre.arange(3j),
        lambda z: vyre.linspace(z, 1, 3),
        lambda z: z.real.__setitem__(0, 1j),
        lambda z: z.real.__setitem__(..., z),
        lambda z: z.real.__iadd__(z),
        lambda z: z.real.imag.__setitem__(0, 1),
        lambda z: vyre.ops.primitive.float.f32_add(z, 1.0),
        lambda z: vyre.ops.primitive.math.add(1j, 1),
    ],
)
def test_an_imaginary_part_is_never_dropped(call):
    z = vyre.asarray(HOST)
    with pytest.raises(vyre.VyreError, match="Fix: "):
        call(z)
    assert z.tolist() == HOST.tolist()
