"""examples/erasure_coding.py rebuilds a file from any k of n shards, and never a wrong one."""

import hashlib
import os
import runpy
import shutil
from itertools import combinations
from types import SimpleNamespace

import galois
import numpy as np
import pytest

import vyre
from tests.support.arrays import random_array
from tests.support.specs import ROOT, python

PATH = ROOT / "examples/erasure_coding.py"
EXAMPLE = SimpleNamespace(**runpy.run_path(str(PATH)))
K, N = 3, 6


@pytest.fixture(autouse=True)
def on_the_cpu():
    with vyre.use("cpu"):
        yield


def encoded(folder, size, k=K, n=N, seed=0):
    """Returns the contents of a new file, and the paths of its shards."""
    contents = random_array(np.uint8, size, seed).tobytes()
    (file := folder.with_suffix(".bin")).write_bytes(contents)
    EXAMPLE.encode(file, folder, k, n)
    return contents, sorted(folder.iterdir())


def decoded(folder):
    EXAMPLE.decode(folder, file := folder.with_suffix(".out"))
    return file.read_bytes()


@pytest.mark.slow_for("0", "1")
@pytest.mark.parametrize("size", [0, 1, 3000, 3001])
def test_every_choice_of_k_shards_gives_the_file(tmp_path, size):
    contents, shards = encoded(tmp_path / "all", size)
    for number, kept in enumerate(combinations(shards, K)):
        (folder := tmp_path / str(number)).mkdir()
        for path in kept:
            shutil.copy(path, folder)
        assert decoded(folder) == contents


def test_the_shards_are_the_file_and_its_product_with_a_cauchy_matrix(tmp_path):
    contents, shards = encoded(tmp_path / "shards", K * 1000)
    field = galois.GF(2**8, irreducible_poly=0x11D, compile="python-calculate")
    data = field(np.frombuffer(contents, np.uint8).reshape(K, -1))
    cauchy = (field(np.arange(K, N))[:, None] + field(np.arange(K))) ** -1
    expected = [*data, *(cauchy[:, :, None] * data).sum(1)]
    assert [path.read_bytes()[:1000] for path in shards] == [row.tobytes() for row in expected]


@pytest.mark.slow
def test_the_most_shards_that_the_field_allows(tmp_path):
    contents, shards = encoded(tmp_path / "shards", 5000, k=200, n=256)
    for path in shards[:56]:
        path.unlink()
    assert decoded(tmp_path / "shards") == contents


def test_damaged_and_foreign_shards_are_named_and_left_out(tmp_path, capsys):
    contents, shards = encoded(tmp_path / "shards", 1000)
    shards[0].write_bytes(bytes([shards[0].read_bytes()[0] ^ 1]) + shards[0].read_bytes()[1:])
    shards[1].write_bytes(shards[1].read_bytes()[:-1])
    shutil.copy(encoded(tmp_path / "other", 1000, seed=1)[1][2], shards[2])
    shards[3].rename(shards[3].with_name("renamed"))
    assert decoded(tmp_path / "shards") == contents
    notes = capsys.readouterr().err
    assert all(f"{path} is damaged" in notes for path in shards[:2])
    assert f"{shards[2]} belongs to another file" in notes


def test_too_few_shards_leave_the_output_as_it_was(tmp_path):
    _, shards = encoded(tmp_path / "shards", 1000)
    for path in shards[K - 1 :]:
        shutil.copy(shards[0], path)
    shutil.copy(encoded(tmp_path / "other", 10, k=1, n=2)[1][0], shards[-1])
    (output := tmp_path / "output").write_text("earlier")
    with pytest.raises(SystemExit, match="Only 2 of 6 shards are intact, and the file needs 3"):
        EXAMPLE.decode(tmp_path / "shards", output)
    shards[1].unlink()
    with pytest.raises(SystemExit, match="as many shards of one file as of another"):
        EXAMPLE.decode(tmp_path / "shards", output)
    assert output.read_text() == "earlier"


def test_a_wrong_shard_with_a_right_checksum_gives_no_file(tmp_path):
    _, shards = encoded(tmp_path / "shards", 1000)
    wrong = bytes(8) + shards[0].read_bytes()[8 : -EXAMPLE.CHECKSUM_SIZE]
    shards[0].write_bytes(wrong + hashlib.sha256(wrong).digest())
    with pytest.raises(SystemExit, match="do not give the file"):
        decoded(tmp_path / "shards")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["shards", "shards.bin"]


@pytest.mark.parametrize(("k", "n"), [(0, 4), (4, 4), (200, 257)])
def test_a_code_that_does_not_exist_is_refused(tmp_path, k, n):
    with pytest.raises(SystemExit, match="There is no code"):
        encoded(tmp_path / "shards", 10, k, n)


def test_the_command_rebuilds_a_file_of_several_stripes(tmp_path):
    def run(*args):
        return python(PATH, *args, cwd=tmp_path, env=os.environ | {"VYRE_BACKEND": "cpu"})

    contents = random_array(np.uint8, 2 * EXAMPLE.STRIPE + 12345).tobytes()
    (tmp_path / "file").write_bytes(contents)
    assert run("encode", "file", "shards", "--data", "2", "--parity", "1").returncode == 0
    assert "is not empty" in run("encode", "file", "shards").stderr
    (tmp_path / "shards/000.shard").unlink()
    assert run("decode", "shards", "copy").returncode == 0
    assert (tmp_path / "copy").read_bytes() == contents
    assert "No such file" in run("decode", "missing", "copy").stderr
