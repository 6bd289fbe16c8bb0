"""Assignments and in-place operators do what NumPy's do, through every view of the memory."""

import copy
import operator

import numpy as np
import pytest

import vyre
from vyre import ops

KEYS = [
    0,
    -1,
    (1, 2),
    (1, 2, 3),
    ...,
    (slice(None, None, -1), slice(1, None, 2)),
    (..., None, slice(3, 0, -2)),
    slice(2, 2),
    [0, 2, 0],
    ([0, 1], [2, -1]),
    ([[0], [2]], slice(None), [1, 3]),
    (slice(None), np.array([True, False, True, True])),
    np.arange(12).reshape(3, 4) % 3 == 0,
    True,
]


def pair(shape=(3, 4, 5), dtype=np.int32):
    host = np.arange(np.prod(shape)).astype(dtype).reshape(shape)
    return host, vyre.asarray(host)


def assert_same(ours, theirs):
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    assert ours.tolist() == theirs.tolist()


@pytest.mark.parametrize("key", KEYS, ids=repr)
def test_an_assignment_is_numpys(key):
    host, x = pair()
    shape = host[key].shape
    values = -np.arange(1, 1 + np.prod(shape, dtype=int)).reshape(shape)
    for value in (7, 2.9, values, values[(0,) * bool(values.size and shape)], values[None]):
        if np.ndim(value) <= len(shape) or (shape and not isinstance(key, np.ndarray)):
            for given in (value, vyre.asarray(value)):
                host[key], x[key] = value, given
                assert_same(x, host)
                host[...], x[...] = pair()


def test_an_index_on_the_device_assigns_as_one_on_the_host():
    host, x = pair()
    host[host % 7 == 0], x[x % 7 == 0] = -1, -1
    host[host > 57], x[x > 57] = [5, 6], [5, 6]
    host[[2, -3]], x[vyre.asarray([2, -3])] = host[1], x[1]
    assert_same(x, host)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int16, np.float16, np.float32, np.int64])
def test_a_write_changes_only_its_own_elements(device, dtype):
    host, x = pair((41, 37), dtype)
    for key in ((3, 5), (slice(7, 30, 3), slice(None, None, -5)), 40, (..., 1)):
        host[key], x[key] = 0, 0
    assert_same(x, host)


def test_a_write_shows_in_the_base_and_in_every_view():
    def steps(x):
        row, flipped, flat, column = x[1], x.T[::-1], x.reshape(-1), x[:, 2][..., None]
        row[0] = -1
        flipped[0, 1:] *= 2
        x += 100
        flat[::7] = 0
        column -= 1
        return x, row, flipped, flat, column

    for ours, theirs in zip(*map(steps, pair()[::-1]), strict=True):
        assert_same(ours, theirs)


def test_what_numpy_copies_is_no_view():
    _, x = pair((2, 3))
    kept = [x.copy(), copy.copy(x), copy.deepcopy(x), +x, x.astype(x.dtype), x + 0, x[[0, 1]]]
    kept += [ops.tensor.concat([x]), ops.tensor.concat([x, x[:0]]), x.T.reshape(-1), x[0, 1]]
    kept += [x[:, 0].ravel(), x[np.array(0)]]
    before = [each.tolist() for each in kept]
    x[0] = -1
    assert [each.tolist() for each in kept] == before
    for each in kept:
        each[(0,) * each.ndim] = 50
    assert x.tolist() == [[-1, -1, -1], [3, 4, 5]]


def test_elements_swap():
    x = vyre.asarray([1, 2, 3])
    x[0], x[2] = x[2], x[0]
    x[1] += 5
    assert x.tolist() == [3, 7, 1]


def test_operands_that_overlap_are_read_first():
    def steps(x):
        x[1:] = x[:-1]
        x[:-1] += x[1:]
        x[...] = x.T
        x[::-1] = x
        x -= x.T
        return x

    host, x = pair((70, 70))
    assert_same(steps(x), steps(host))


@pytest.mark.parametrize(
    "name", "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()
)
def test_an_in_place_operator_keeps_the_array_and_its_type(name):
    dtype, other = (np.float32, np.float64) if name == "truediv" else (np.int16, np.int64)
    (host, x), operand = pair((2, 2), dtype), np.array([[1, 2], [2, 1]], other)
    update = getattr(operator, f"i{name}")
    assert update(x, operand) is x
    assert_same(x, update(host, operand))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: operator.iadd(x, 0.5), "float64, which an Array of int32 cannot hold"),
        (lambda x: operator.iadd(x[0], x), r"shape \(2, 3\), in place of \(3,\)"),
        (lambda x: operator.setitem(x, 0, [1, 2]), "do not fit"),
        (lambda x: operator.setitem(x, 0, 1 << 40), "does not fit int32"),
        (lambda x: operator.setitem(x, 2, 0), "outside axis 0"),
        (lambda x: operator.setitem(x, vyre.asarray([0, 2]), 0), "2"),
        (lambda x: operator.ipow(x, x - 1), "negative"),
        (lambda x: operator.setitem(ops.tensor.broadcast(x, (4, 2, 3))[0], 0, 0), "read-only"),
        (lambda x: operator.setitem(ops.tensor.as_strided(x, (2, 2), (1, 1)), ..., 0), "overlap"),
    ],
)
def test_a_write_that_fails_changes_nothing(change, words):
    host, x = pair((2, 3))
    with pytest.raises(vyre.VyreError, match=f"{words}.*Fix: "):
        change(x)
    assert_same(x, host)


def test_a_write_keeps_the_domain():
    field = vyre.domain("finite_field", p=7)
    x = vyre.asarray([1, 2, 3, 4], domain=field)
    x[0], x[[1]], x[2:3] = 9, 10, x[3:] * 3
    x += 1
    assert (x.tolist(), x.domain) == ([3, 4, 6, 5], field)
    with pytest.raises(vyre.VyreError, match="cannot hold"):
        vyre.asarray([1, 2, 3, 4])[:] = x


def test_a_small_write_allocates_nothing_of_the_arrays_size(device, monkeypatch):
    x = vyre.asarray(np.zeros((1000, 1000), np.int32))
    backend, sizes = x._source.backend, []
    allocate = backend.allocate
    monkeypatch.setattr(backend, "allocate", lambda n: sizes.append(n) or allocate(n))
    x[:, 3] += 1
    assert max(sizes) <= 4000
    assert ops.tensor.sum(x).item() == 1000


def test_a_write_crosses_bindings(monkeypatch):
    with vyre.use("cpu") as backend:
        monkeypatch.setattr(backend, "limits", vyre.Limits(4096, features=backend.limits.features))
        host, x = pair((70, 90))
        for each in (host, x):
            each.T[5:60:2, ::-3] = -each.T[:28, :24]
        assert_same(x, host)


def test_a_view_of_a_written_array_is_copied_to_another_backend():
    _, x = pair((2, 2))
    row = x[1]
    x += 1
    assert row.to_device("reference").tolist() == [3, 4]


def test_a_backend_with_no_memory_of_its_own_writes_too(reference):
    host, x = pair()
    row = x[1]
    host[:, 2], x[:, 2] = 9, 9
    assert_same(row, host[1])
