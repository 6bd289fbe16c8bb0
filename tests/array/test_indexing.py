"""Indexing gives what NumPy gives, eagerly and compiled."""

import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array, same
from tests.support.launches import launches

X = random_array(np.int32, (4, 5, 6))
ROWS, COLUMNS = np.int64([3, -1, 0]), np.int32([[4], [-5]])
KEYS = {
    "positions and an integer": (ROWS, 0),
    "an integer and positions": (1, ROWS),
    "parted by a slice": (ROWS, slice(1, None), 2),
    "parted, with the integer first": (2, slice(None), ROWS),
    "parted by None": (slice(None), ROWS, None, 1),
    "parted by an empty ellipsis": (slice(None), ROWS, ..., 1),
    "positions of two axes": (slice(None), COLUMNS),
    "two arrays": (ROWS, COLUMNS),
    "two parted arrays": (ROWS, slice(None, None, -2), COLUMNS),
    "three arrays": (ROWS, COLUMNS, ROWS.astype(np.uint32) % 6),
    "after a new axis": (None, ..., ROWS),
    "no positions": (np.int64([]), 1),
    "a mask of all": (X > 0,),
    "a mask of the first axes": (X[..., 0] > 0,),
    "a mask of the last axes": (slice(1, 3), X[0] > 0),
    "a true flag": (np.array(True), 1),
    "a false flag among slices": (slice(1, 3), np.array(False), ..., None),
    "one position as an array": (np.array(-2), slice(None), ROWS),
    "a mask and positions": (np.array([True, False, True, True]), ROWS),
}


def on_device(key):
    return tuple(vyre.asarray(each) if isinstance(each, np.ndarray) else each for each in key)


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
def test_arrays_in_an_index_follow_numpy(reference, key):
    x = vyre.asarray(X)
    same(x[key], X[key])
    same(x[on_device(key)], X[key])
    same(x.T.reshape(X.shape)[::-1][key], X.T.reshape(X.shape)[::-1][key])


@pytest.mark.parametrize("key", KEYS.values(), ids=KEYS)
def test_a_compiled_index_gives_the_same(reference, key):
    same(vyre.compile(lambda x, *key: x[key])(vyre.asarray(X), *on_device(key)), X[key])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[x > 1].reshape(-1, 2),
        lambda x: x[x > 1][::-2],
        lambda x: x[x > 1][-1],
        lambda x: x[x[:, 0] > 1][:, 1],
        lambda x: x[x[:, 0] > 1].T @ x[x[:, 0] > 1],
        lambda x: (y := x[x > 1])[y < 5],
        lambda x: (y := x[x > 1])[(-y).astype("int8") % 2 - 1],
        lambda x: (y := x[x[:, 0] > 1])[y[:, 1] < 5],
        lambda x: x[x[:, 0] > 1][:, 0:0][:, None],
        lambda x: x[x[0, 1], x[1, 0] - 3],
        lambda x: x[0, 1][x[0, 1] > 0],
    ],
)
def test_a_compiled_function_indexes_an_array_whose_length_the_data_decide(reference, function):
    compiled = vyre.compile(function)
    for host in (np.arange(8).reshape(4, 2), np.int64([[0, 0], [2, 3], [0, 1], [1, 0]])):
        same(compiled(vyre.asarray(host)), function(host))


def test_a_compiled_mask_must_fit_though_the_data_decide_its_length(reference):
    pick = vyre.compile(lambda x, v: x[v[v > 2] > 0])
    same(pick(vyre.asarray(X), vyre.asarray([3, 4, 5, 6, 1])), X)
    with pytest.raises(IndexError, match=r"a mask of the shape \(1,\)"):
        pick(vyre.asarray(X), vyre.asarray([3, 1, 2, 0, 0]))


@pytest.mark.parametrize("dtype", [np.int32, np.uint8, np.float16])
def test_a_mask_of_the_whole_array_needs_no_positions(reference, dtype):
    x, mask = vyre.asarray((X % 99).astype(dtype)), vyre.asarray(X > 0)
    with launches() as found:
        same(x[mask], (X % 99).astype(dtype)[X > 0])
    assert [each.name.partition("@")[0] for each in found] == ["collection.filter"]


def test_each_array_of_an_index_is_checked_against_its_own_axis(reference):
    x = vyre.asarray(X)
    with pytest.raises(IndexError, match="the index 5 is outside an axis of 5"):
        x[[0], [5]]
    with pytest.raises(vyre.DataError, match="the index 5"):
        x[vyre.asarray([0]), vyre.asarray([5])].numpy()


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (([0, 1], [0, 1, 2]), r"the shapes \(2,\) and \(3,\)"),
        ((slice(None), X[..., 0] > 0), r"a mask of the shape \(4, 5\) does not fit"),
        (np.float32([1]), "cannot be an index"),
        ((X > 0, 0), "does not fit an array of 3 axes"),
    ],
)
def test_an_index_that_does_not_fit_is_an_index_error(reference, key, message):
    with pytest.raises(IndexError, match=message):
        vyre.asarray(X)[key]
