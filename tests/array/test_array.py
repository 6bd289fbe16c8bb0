"""An operator on Arrays gives the values and the type that NumPy gives."""

import operator
import pickle
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import vyre
from tests.support.arrays import random_array, same
from tests.support.sweeps import examples
from vyre import ops

BINARY = "add sub mul floordiv mod and_ or_ xor lshift rshift eq ne lt le gt ge".split()


@pytest.mark.parametrize("name", BINARY)
@pytest.mark.parametrize("dtype", [np.uint32, np.int64, np.uint8])
def test_with_arrays_and_scalars_on_either_side(reference, name, dtype):
    operate, (a, b) = getattr(operator, name), random_array(dtype, (2, 50)) >> 3
    x, y = vyre.asarray(a), vyre.asarray(b)
    with np.errstate(all="ignore"):
        for ours, theirs in (
            ((x, y), (a, b)),
            ((a, y), (a, b)),
            ((x, 32), (a, 32)),
            ((7, y), (7, b)),
        ):
            result = operate(*ours)
            assert isinstance(result, vyre.Array)
            same(result, operate(*theirs))
        same(operate(dtype(9), y), operate(dtype(9), b))


def test_the_other_operators(reference):
    a = random_array(np.int32, 50)
    x = vyre.asarray(a)
    for operate in (
        operator.neg,
        operator.pos,
        operator.invert,
        abs,
        lambda v: v**3,
        lambda v: 3 ** (v & 31),
    ):
        same(operate(x), operate(a))
    for ours, theirs in zip(
        (*divmod(x, -7), *divmod(10**9, x)), (*divmod(a, -7), *divmod(10**9, a)), strict=True
    ):
        same(ours, theirs)
    same(~(x > 0) & (x % 2 == 1) | False, ~(a > 0) & (a % 2 == 1))


@pytest.mark.parametrize(
    "expression",
    [
        "x + -1",
        "x.astype('uint64') & x.astype('int32')",
        "(x > 0) - (x > 0)",
        "-(x > 0)",
        "bool(x)",
        "x == None",
        "ops.tensor.add(True, True)",
        "ops.tensor.mul(x > 0, x > 1)",
        "ops.tensor.lt(x.astype('uint64'), x.astype('int8'))",
        "ops.primitive.float.f32_exp(x.astype('float64'))",
        "vyre.asarray([2**31], 'int32')",
        "vyre.asarray(x.astype('float32'), 'int64')",
    ],
)
def test_what_has_no_exact_answer_is_an_error(reference, expression):
    with pytest.raises(vyre.VyreError, match="Fix: "):
        eval(expression, {**globals(), "x": vyre.asarray([1, 2], np.uint32)})


@pytest.mark.parametrize("dtype", ["float64", "float32", "bool"])
def test_asarray_rounds_to_a_float_and_tests_for_bool_as_numpy_does(reference, dtype):
    for value in ([2**53 + 1, 0], np.array([0.1, 0.0]), vyre.asarray([2**53 + 1, 0])):
        assert vyre.asarray(value, dtype).tolist() == np.asarray(value, dtype).tolist()


@pytest.mark.parametrize(
    "expression",
    [
        "x + x.astype('int32')",
        "x + np.arange(2)",
        "x + np.int64(1)",
        "x / 2",
        "-2 / x",
        "x + 0.5",
        "x.astype('uint64') - [1, 2]",
        "x.astype('uint64') + 2**63 > x.astype('int32')",
        "x.astype('float32') * 0.1",
        "x.astype('float32') * [0.1, 0.2]",
        "(x & 7).astype('float16') * 0.1",
        "(x & 4).astype('float64') ** 1.5",
        "(x & 4) ** 1.5",
        "(x > 1) + (x > 1)",
        "(x > 1) & 1",
        "~x.astype('uint16')",
        "x.astype('float64') ** 2",
        "x.astype('float64') ** -1",
        "x ** 0.5",
    ],
)
def test_operands_are_promoted_as_by_numpy(reference, expression):
    a = np.array([1, 2**32 - 1], np.uint32)
    same(*(eval(expression, {"np": np, "x": x}) for x in (vyre.asarray(a), a)))


@examples(40)
@given(mutually_broadcastable_shapes(num_shapes=3, max_dims=4, min_side=0, max_side=4))
def test_broadcasting(shapes):
    cond, a, b = (random_array(np.uint32, shape, k) for k, shape in enumerate(shapes.input_shapes))
    with vyre.use("reference"):
        same(ops.primitive.compare.select(vyre.asarray(cond & 1), a, b), np.where(cond & 1, a, b))


@pytest.mark.parametrize(
    ("left", "right"),
    [((301, 1), (97,)), ((7, 1, 61), (1, 53, 1)), ((301, 97), (97,)), ((30_000,), ())],
)
def test_broadcasting_across_windows(windowed, left, right):
    a, b = random_array(np.int64, left), random_array(np.int64, right, seed=1)
    same(vyre.asarray(a) - vyre.asarray(b), a - b)
    same(vyre.asarray(a) < b, a < b)


def test_an_array_describes_itself_and_travels(reference):
    a = random_array(np.float32, (2, 3))
    x = vyre.asarray(a)
    assert (x.shape, x.dtype, x.ndim, x.size, x.nbytes, len(x)) == ((2, 3), np.float32, 2, 6, 24, 2)
    assert repr(x) == repr(a).replace("array", "Array")
    assert vyre.asarray(x) is x
    assert pickle.loads(pickle.dumps(x)).numpy().tobytes() == a.tobytes()
    assert [10, 20][vyre.asarray(1)] == 20


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.uint8(7), "Array(7, dtype=uint8)"),
        ([0.5, 2.0], "Array([0.5, 2. ], dtype=float64)"),
        (np.zeros((0, 3), bool), "Array([], shape=(0, 3), dtype=bool)"),
        (
            np.arange(2000),
            "Array([   0,    1,    2, ..., 1997, 1998, 1999], shape=(2000,), dtype=int64)",
        ),
    ],
)
def test_an_array_shows_its_values(reference, value, text):
    assert repr(vyre.asarray(value)) == text


def test_a_large_array_shows_what_numpy_would_and_a_failed_one_its_error(reference):
    a = random_array(np.int16, (3, 500, 700))
    values = np.array2string(a, separator=", ", prefix="Array(")
    assert repr(vyre.asarray(a)) == f"Array({values}, shape=(3, 500, 700), dtype=int16)"
    assert "negative power" in repr(2 ** vyre.asarray([-1]))


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("add", (np.uint8([200]), np.int16([100])), np.int16([300])),
        ("sub", (np.uint32([1]), np.int8([2])), np.int64([-1])),
        ("add", (np.uint8([200]), 100), np.uint8([44])),
        ("add", (np.float32([1]), [2**24 + 1]), np.float32([2**24])),
        ("add", (np.int32([1]), np.float32([0.5])), np.float64([1.5])),
        ("add", ([0.1], 0.2), np.float64([0.1 + 0.2])),
        ("add", (np.bool([True]), 1), np.int64([2])),
        ("where", ([True, False], np.int8([-1, -1]), 0.5), np.float64([-1, 0.5])),
        ("div", (np.int8([1, 1]), np.int8([3, 0])), np.float64([1 / 3, np.inf])),
        ("sqrt", (np.uint64([2**64 - 1]),), np.float64([2**32])),
        ("inverse", (np.int32([-4]),), np.float64([-0.25])),
        ("pow", ([2.0], 3.0), np.float64([8])),
    ],
)
def test_ops_promote_alike_on_the_host_on_the_device_and_compiled(
    reference, name, operands, expected
):
    op = getattr(ops.tensor, name)
    arrays = [vyre.asarray(each) if isinstance(each, np.ndarray) else each for each in operands]
    for function in (op, vyre.compile(lambda *args: op(*args))):
        same(function(*operands), expected)
        same(function(*arrays), expected)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_a_chain_of_narrow_integers_feeds_an_op_that_takes_bytes(backend, dtype):
    a = random_array(dtype, 1001)
    checksum = vyre.compile(lambda x: ops.hash.crc32(x * 3 - 1))
    assert checksum(vyre.asarray(a)).item() == zlib.crc32(a * dtype(3) - dtype(1))
    quotient = vyre.compile(lambda x: ops.get("tensor.div", 1)(x + 1, 3) + x)
    same(quotient(vyre.asarray(a.view(np.uint8))), (a.view(np.uint8) + 1) // 3 + a.view(np.uint8))


def test_an_array_of_one_is_not_taken_for_a_number(reference):
    five = vyre.asarray(np.uint32([5]))
    assert np.array([10])[five > 9].tolist() == []
    assert np.array([10, 20])[five - 4].tolist() == [20]
    assert bytes(vyre.asarray(b"\x03")) == b"\x03"
    assert (f"{ops.collection.reduce(five):02x}", float(vyre.asarray(1.5))) == ("05", 1.5)


@pytest.mark.parametrize("name", BINARY[-6:])
def test_comparing_with_an_integer_that_the_type_lacks(reference, name):
    a, compare = np.uint32([0, 7, 2**32 - 1]), getattr(operator, name)
    for number in (-1, 2**32):
        same(compare(vyre.asarray(a), number), compare(a, number))


def test_a_python_float_is_rounded_to_the_half_beside_it(reference):
    h = vyre.asarray(np.float16([0.1]))
    assert vyre.ops.tensor.eq(h, 0.1).item()
    assert not vyre.ops.tensor.lt(h, [0.1]).item()
    assert vyre.compile(vyre.ops.tensor.eq)(h, [0.1]).item()


def test_ops_that_only_move_halves_keep_their_type(reference):
    h, tensor = vyre.asarray(np.float16([0.1, 2])), vyre.ops.tensor
    assert tensor.gather(h, [1]).dtype == tensor.where([True, False], h, 0.5).dtype == np.float16
    assert tensor.scatter(h, [1], 0.5).tolist() == [np.float16(0.1), 0.5]


@pytest.mark.parametrize("half", [0.5, np.float32(0.5), np.array(0.5, np.float32)])
def test_a_power_of_a_half_is_a_root_when_compiled_too(reference, half):
    x = vyre.asarray(np.float32([-0.0, -np.inf]))
    for power in (operator.pow, vyre.compile(lambda x, k: x**k)):
        assert repr(power(x, half).tolist()) == "[-0.0, nan]"


def test_a_power_of_doubles_takes_any_scalar_exponent(reference):
    power, x = vyre.compile(lambda x, k: x**k), vyre.asarray([3.0])
    assert power(x, np.float64(2)).item() == (x ** np.int64(2)).item() == 9
    assert power(x, np.float64(3)).item() == (x**3).item() == 27
