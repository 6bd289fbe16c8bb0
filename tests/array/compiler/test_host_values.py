"""Inside a compiled function, what an op gives for host values acts as it does in an eager call."""

import copy

import numpy as np
import pytest

import vyre
from tests.support.arrays import same
from vyre import ops

C, T, F32_TANH = ops.collection, ops.tensor, ops.primitive.float.f32_tanh


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (lambda data: ops.hash.crc32(data) << 8, b"abc"),
        (lambda data: T.mul(ops.hash.crc32(data), 256), b"abc"),
        (lambda x: C.reduce(x, "min") - C.reduce(x, "max"), np.uint32([1, 7])),
        (lambda x: -C.reduce(x, "max"), np.uint32([1, 7])),
        (lambda x: C.reduce(x, "max") // 2 * 2**31, np.uint32([1, 7])),
        (lambda x: -T.sum(x) / 3, np.float32([1, 7])),
        (lambda text: ops.decode.hex(text) + ops.decode.hex(text), b"0102"),
        (lambda text: ops.decode.hex(text) == b"\1\2", b"0102"),
        (lambda x: x - T.sum(x), np.int32([1, 7])),
        (lambda x: x * 2 if np.isscalar(x) else x, np.int32(4)),
    ],
)
def test_numbers_and_bytes_keep_pythons_operators(reference, function, argument):
    actual, expected = vyre.compile(function)(argument), function(argument)
    assert np.array_equal(actual, expected)
    assert isinstance(expected, np.generic) or repr(actual) == repr(expected)


def test_asarray_rounds_integers_to_floats(reference):
    compiled = vyre.compile(lambda x: vyre.asarray(x, "float32"))
    for integers in ([1, 2**40], np.uint32([1, 7]), [2**24 + 1]):
        same(compiled(integers), np.asarray(integers, np.float32))


def test_integers_become_floats_for_an_op_if_none_of_them_changes(reference):
    compiled = vyre.compile(F32_TANH)
    for integers in ([1, 2**40], np.uint32([1, 7])):
        same(compiled(integers), np.asarray(F32_TANH(integers)))
    with pytest.raises(vyre.VyreError, match="would round"):
        compiled([2**24 + 1])


def through_rows(x):
    for row in x:
        row -= 1
    return x


def through_a_view(x):
    y = x * 2
    flat = y.reshape(-1)
    flat += 1
    return y


def under_a_view(x):
    y = x * 2
    turned = y.T
    y += 1
    return turned


def through_an_alias(x):
    y = alias = x * 2
    y += 1
    return alias


def beside_copies(x):
    y = x * 2
    copies = y.astype(y.dtype), +y, copy.copy(y)
    y += 1
    return sum(copies)


@pytest.mark.parametrize(
    "function", [through_rows, through_a_view, under_a_view, through_an_alias, beside_copies]
)
def test_a_change_in_place_shows_where_it_does_in_numpy(reference, function):
    ours, theirs = np.int32([[1, 2], [3, 4]]), np.int32([[1, 2], [3, 4]])
    same(vyre.compile(function)(ours), function(theirs))
    same(ours, theirs)


@pytest.mark.parametrize(
    "function", [through_an_alias, lambda x: x - T.max(x), lambda x: T.sum(vyre.asarray(x)) * 3]
)
def test_what_a_stand_in_can_do_is_still_planned(reference, function):
    assert "step 1" in vyre.compile(function).plan(np.int32([1, 2])).explain()


def test_an_unused_result_still_rejects_host_values(reference):
    @vyre.compile
    def checksum(text):
        ops.decode.base64(text)
        return ops.hash.crc32(text)

    with pytest.raises(vyre.DataError):
        checksum(b"*!*!")


def is_known(x):
    try:
        return x.tolist() == [1, 2, 3]
    except vyre.VyreError:
        return False


@pytest.mark.parametrize("test", [is_known, lambda x: np.array_equiv(x, [1, 2, 3])])
def test_a_caught_request_for_values_chooses_no_branch(reference, test):
    def zero_if_known(x):
        return x * 0 if test(x) else x

    compiled = vyre.compile(zero_if_known)
    assert compiled(vyre.asarray([1, 2, 3])).tolist() == [0, 0, 0]
    assert compiled(vyre.asarray([1, 2, 4])).tolist() == [1, 2, 4]
