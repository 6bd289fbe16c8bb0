"""A write that NumPy would show in an array on the host and in its view is never lost."""

import pickle

import numpy
import pytest

import vyre
import vyre.numpy as np

VIEWS = [
    np.asarray,
    lambda a: np.asarray(a, float),
    lambda a: np.array(a, copy=None),
    lambda a: np.asarray(a[1:]),
    np.ascontiguousarray,
    np.atleast_2d,
    np.flip,
    np.ravel,
    np.real,
    np.transpose,
    lambda a: np.reshape(a, -1),
    lambda a: np.split(a, 2)[1],
    lambda a: np.broadcast_arrays(a, 1)[0],
    lambda a: np.einsum("ii->i", a),
]


@pytest.mark.parametrize("view", VIEWS)
def test_neither_is_written_while_the_other_exists(reference, view):
    host = numpy.ones((2, 2))
    x = view(host)
    with pytest.raises(vyre.VyreError, match=r"cannot reach the ndarray.*Fix: "):
        x[0] = 0
    with pytest.raises(ValueError, match="read-only"):
        host[0] = 0
    del x
    host[0] = 0
    x = view(host)
    del host
    x[...] = 5
    assert x.min() == 5


@pytest.mark.parametrize("copy", [np.array, np.copy, vyre.asarray, lambda a: np.asarray(a, "f4")])
def test_where_numpy_copies_both_are_written(reference, copy):
    x = copy(host := numpy.ones(2))
    x[0], host[1] = 2, 3
    assert (x.tolist(), host.tolist()) == ([2, 1], [1, 3])


def test_the_host_is_writable_again_after_its_last_copy(reference):
    part = (host := numpy.ones(4))[1:]
    first, second = np.asarray(part), np.asarray(host)
    del first
    assert not host.flags.writeable
    del second
    assert host.flags.writeable
    assert part.flags.writeable
    # NumPy could not make this one writable again, since its memory is that of a `bytes`.
    np.asarray(unpickled := pickle.loads(pickle.dumps(numpy.ones(1000), 4)))
    assert unpickled.flags.writeable


def test_a_mapped_file_always_counts(reference, tmp_path):
    numpy.save(tmp_path / "x.npy", numpy.ones(2))
    with pytest.raises(vyre.VyreError, match="cannot reach"):
        np.asarray(numpy.load(tmp_path / "x.npy", mmap_mode="r+"))[0] = 0


def test_a_compiled_function_is_refused_too(reference):
    @vyre.compile
    def cleared(a):
        np.asarray(a)[0] = 0

    with pytest.raises(vyre.VyreError, match="cannot reach"):
        cleared(numpy.ones(2))


def test_two_copies_of_one_array_are_not_written_though_it_is_gone(reference):
    host = numpy.zeros(4)
    (half, _), whole = np.split(host, 2), np.asarray(host)
    del host
    with pytest.raises(vyre.VyreError, match=r"another of the same origin.*Fix: "):
        half += 1
    del whole
    half += 1
    assert half.tolist() == [1, 1]


@pytest.mark.parametrize("view", [np.asarray, lambda a: np.reshape(a, (2, 2))])
def test_a_compiled_function_returns_a_copy_that_is_not_written_either(reference, view):
    x = vyre.compile(lambda a: view(a))(host := numpy.zeros(4))
    with pytest.raises(vyre.VyreError, match="cannot reach the ndarray"):
        x[0] = 1
    assert not host.any()


def test_a_scalar_never_changes_through_another_name(reference):
    count = alias = np.arange(3)[2]
    with pytest.raises(vyre.VyreError, match=r"out cannot be a scalar.*Fix: "):
        np.add(count, 1, out=count)
    count *= [1, 2]
    flipped = np.flip(variable := np.array(3))
    flipped += 1
    assert (count, alias, flipped, variable) == ([1, 2, 1, 2], 2, 4, 3)
