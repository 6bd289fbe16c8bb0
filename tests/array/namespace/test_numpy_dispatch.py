"""NumPy's functions and methods stay on the device where vyre has them, and are right elsewhere."""

import numpy as np
import pytest

import vyre
from tests.support.specs import python
from vyre.errors import out_of_memory

HOST = np.array([[3, -1, 2], [0, 5, 5]], np.int32)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.sum(x, 0),
        lambda x: np.var(x, axis=1, ddof=1),
        lambda x: np.cumsum(x),
        lambda x: np.sort(x, axis=None),
        lambda x: np.concatenate([x, HOST], axis=1),
        lambda x: np.where(x > 0, x, 0),
        lambda x: np.where(x > 0, x.astype("float32"), [0.1, 0.2, 0.3]),
        lambda x: np.median(x, axis=0),
        lambda x: np.where(x)[1],
        lambda x: np.rint(x),
        lambda x: np.dot(x, HOST.T),
        lambda x: np.linalg.norm(x),
        lambda x: np.take(x, [4, 0]),
        lambda x: np.maximum(HOST[0], x),
        lambda x: np.absolute(x),
        lambda x: HOST - x,
        lambda x: x.max(1, keepdims=True),
        lambda x: x.transpose(1, 0).flatten(),
        lambda x: x.argsort(),
    ],
)
def test_what_vyre_has_gives_an_array(function):
    result = function(vyre.asarray(HOST))
    assert type(result) is vyre.Array
    np.testing.assert_allclose(result.numpy(), function(HOST), 1e-15, strict=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.kron(x, x),
        lambda x: np.where(x > 0, "yes", "no"),
        lambda x: np.append(x, None),
        lambda x: np.tril(x[0]),
        lambda x: np.pad(x, 1, "maximum"),
        lambda x: np.reciprocal(x + 2),
        lambda x: np.sum(x, axis=0, where=HOST > 0),
        lambda x: np.add.outer(x, x),
        lambda x: np.add(x, 1, out=np.empty((2, 3))),
    ],
)
def test_the_rest_is_computed_on_the_host(function):
    result = function(vyre.asarray(HOST))
    assert (type(result), result.flags.writeable) == (np.ndarray, True)
    np.testing.assert_array_equal(result, function(HOST), strict=True)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: np.putmask(x, HOST > 0, 0),
        lambda x: np.add(x, 1, out=x),
        lambda x: np.add.at(x, 0, 1),
    ],
)
def test_a_write_by_numpy_is_refused_and_not_lost(write):
    with pytest.raises(ValueError, match="Fix: "):
        write(vyre.asarray(HOST))


def test_a_view_of_a_download_is_read_only():
    assert not np.rot90(vyre.asarray(HOST)).flags.writeable


def test_a_download_is_writable_only_where_numpy_would_copy():
    x = vyre.asarray(HOST)
    downloads = np.asarray(x), np.asarray(x, float), np.array(x), x.numpy()
    assert [each.flags.writeable for each in downloads] == [False, True, True, True]


def test_numpy_refuses_to_shuffle_an_array_whose_rows_it_would_duplicate():
    program = "import numpy, vyre; numpy.random.default_rng(0).shuffle(vyre.asarray([[1], [2]]))"
    ran = python("-c", program)
    assert ran.returncode == 1
    assert "you are shuffling" in ran.stderr


def test_a_full_device_does_not_move_a_call_to_the_host(monkeypatch):
    def refuse(*_, **__):
        raise out_of_memory("the device has none left")

    monkeypatch.setattr("vyre.numpy.median", refuse)
    with pytest.raises(vyre.VyreError, match="none left"):
        np.median(vyre.asarray(HOST))


@pytest.mark.parametrize("function", [lambda x: x.sum(), lambda x: np.sum(x)])
def test_a_compiled_function_leaves_a_numpy_array_to_numpy(function):
    host = np.array([1e30, 1.0, -1e30])
    assert vyre.compile(function)(host) == function(host) == 0
    assert vyre.compile(function)(vyre.asarray(host)).item() == 1
