"""gzip files, from the gzip tool and made member by member."""

import gzip
import subprocess
import tracemalloc

import pytest

import vyre
from tests.conftest import open_backend
from tests.support.streams import bgzf_member, corruptions, member, samples
from tests.support.texts import mixed
from vyre import ops


@pytest.fixture(autouse=True)
def on_cpu():
    with vyre.use(open_backend("cpu")):
        yield


@pytest.mark.parametrize("level", range(1, 10))
def test_files_of_the_gzip_tool(tmp_path, level):
    (plain := tmp_path / "plain").write_bytes(contents := mixed(300_000))
    file = subprocess.run(
        ["gzip", f"-{level}", "-c", plain], check=True, capture_output=True
    ).stdout
    assert vyre.formats.gzip(file) == contents
    assert ops.compression.deflate(file, len(contents), "gzip") == contents


def test_members_of_every_kind_are_joined():
    zeros = bytes(5 << 20)
    members = [member(b"a", b"extra", b"name", b"comment", True), member(b""), member(zeros)]
    members += [bgzf_member(b"b"), bgzf_member(b""), member(b"c", b"BC\2\0\0\0"), bgzf_member(b"d")]
    assert vyre.formats.gzip(b"".join(members)) == b"a" + zeros + b"bcd"


def test_the_members_of_bgzf_are_one_call_of_the_op(monkeypatch):
    contents, calls, op = mixed(300_000), [], ops.compression.deflate
    monkeypatch.setattr(ops.compression, "deflate", lambda *x, **y: calls.append(1) or op(*x, **y))
    file = b"".join(bgzf_member(contents[at : at + 65_280]) for at in range(0, 400_000, 65_280))
    assert (vyre.formats.gzip(file), calls) == (contents, [1])


@pytest.mark.parametrize("make", [member, bgzf_member])
def test_only_zeros_may_follow_the_last_member(make):
    one = make(b"text")
    assert vyre.formats.gzip(one + b"\0") == vyre.formats.gzip(one + bytes(5000)) == b"text"
    for tail in (b"\n", b"\0\0\1", b"\0" + one, b"\x1f\0"):
        with pytest.raises(vyre.DataError, match=f"no gzip member at offset {len(one)}"):
            vyre.formats.gzip(one + tail)


@pytest.mark.parametrize("make", [member, bgzf_member])
def test_an_error_has_its_offset_in_the_file(make):
    one = make(b"text")
    with pytest.raises(vyre.DataError, match=f"damaged member.* at offset {len(one)}"):
        vyre.formats.gzip(one + one[:-8] + b"crc!" + one[-4:])
    for length in range(len(one)):
        with pytest.raises(vyre.DataError, match=f"ends early, at offset {length}"):
            vyre.formats.gzip(one[:length])


@pytest.mark.parametrize("make", [member, bgzf_member])
def test_max_size_is_exact(make):
    assert vyre.formats.gzip(make(b"text") * 2, max_size=8) == b"texttext"
    assert vyre.formats.gzip(make(b""), max_size=0) == b""
    with pytest.raises(vyre.formats.OverMaxSize):
        vyre.formats.gzip(member(b"text") + make(b"text"), max_size=7)


@pytest.mark.parametrize(("make", "size"), [(member, 8 << 20), (bgzf_member, 1 << 16)])
def test_a_file_past_max_size_takes_little_memory(make, size):
    file = make(bytes(size)) * ((32 << 20) // size)
    tracemalloc.start()
    try:
        with pytest.raises(vyre.formats.OverMaxSize):
            vyre.formats.gzip(file, max_size=100_000)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_a_damaged_file_gives_pythons_result_or_an_error():
    files = [bgzf_member(each) + member(each, name=b"name") for each in samples()]
    for number, file in corruptions(files, 500):
        try:
            found = vyre.formats.gzip(file)
        except vyre.DataError:
            assert file != files[number]
        else:
            assert found == gzip.decompress(file)
