"""Arrays go to NumPy's files, and come back as Arrays."""

import numpy
import pytest

import vyre
import vyre.numpy as np

HOST = numpy.array([[0.1, -2], [3, 1e300]])


def assert_is(loaded, expected):
    assert type(loaded) is vyre.Array
    numpy.testing.assert_array_equal(loaded.numpy(), expected, strict=True)


def test_a_loaded_array_is_an_array_of_its_own(reference, tmp_path):
    np.save(tmp_path / "x.npy", np.array(HOST).T)
    loaded = np.load(tmp_path / "x.npy")
    loaded += 1
    assert_is(loaded, HOST.T + 1)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_arrays_and_leaves_text_to_numpy(reference, tmp_path, save):
    save(tmp_path / "x.npz", weights=np.array(HOST), step=np.arange(4).sum(), name="adam")
    with np.load(tmp_path / "x.npz") as archive:
        assert archive.files == ["weights", "step", "name"]
        assert_is(dict(archive)["weights"], HOST)
        assert_is(archive["step"], numpy.int64(6))
        assert str(archive["name"]) == "adam"


def test_text_keeps_every_bit(reference, tmp_path):
    np.savetxt(tmp_path / "x.csv", np.array(HOST), delimiter=",", header="a,b")
    assert_is(np.loadtxt(tmp_path / "x.csv", delimiter=","), HOST)
    assert_is(np.loadtxt(tmp_path / "x.csv", delimiter=",", unpack=True)[1], HOST[:, 1])


def test_a_map_of_a_file_is_refused(reference, tmp_path):
    np.save(tmp_path / "x.npy", HOST)
    with pytest.raises(vyre.VyreError, match="mmap_mode"):
        np.load(tmp_path / "x.npy", mmap_mode="r+")


def test_a_compiled_function_reads_the_file_on_each_call(reference, tmp_path):
    file = str(tmp_path / "x.npy")
    shifted = vyre.compile(lambda x: x + np.load(file))
    for shift in (1, 2):
        np.save(file, shift)
        assert shifted(np.arange(2)).tolist() == [shift, shift + 1]
