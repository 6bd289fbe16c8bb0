"""An operator on Arrays gives NumPy's values, or an error where NumPy would give floats."""

import operator
import pickle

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
        "x / 2",
        "2 / x",
        "x + 0.5",
        "x + -1",
        "x.astype('uint64') + x.astype('int32')",
        "x.astype('uint64') + np.arange(2)",
        "x.astype('uint64') - [1, 2]",
        "(x > 0) + (x > 0)",
        "(x > 0) & 1",
        "bool(x)",
        "x == None",
    ],
)
def test_what_numpy_would_retype_is_an_error(reference, expression):
    with pytest.raises(vyre.VyreError, match="Fix: "):
        eval(expression, {"np": np, "x": vyre.asarray([1, 2], np.uint32)})


@pytest.mark.parametrize(
    "expression", ["x + x.astype('int32')", "x + np.arange(2)", "x + np.int64(1)"]
)
def test_integers_of_two_types_are_promoted_as_by_numpy(reference, expression):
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
    assert repr(x) == "<Array float32[2, 3], reference>"
    assert vyre.asarray(x) is x
    assert pickle.loads(pickle.dumps(x)).numpy().tobytes() == a.tobytes()
    assert [10, 20][vyre.asarray(1)] == 20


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
