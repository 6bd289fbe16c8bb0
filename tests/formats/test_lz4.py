"""LZ4 blocks and files, from liblz4 and from the lz4 tool."""

import os
import shutil
import subprocess

import lz4.block
import lz4.frame
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from xxhash import xxh32_intdigest

import vyre
from tests.conftest import open_backend
from tests.support.oracles import agrees, as_bytes, batch, damaged
from tests.support.sweeps import examples
from tests.support.texts import mixed
from vyre import ops

SKIPPABLE = bytes.fromhex("5a2a4d18 02000000 0102")
CONTENTS = st.lists(
    st.sampled_from([b"a", b"abc", b"\0" * 300, b"source text ", bytes(range(40))]), max_size=40
).map(b"".join)


def raw(contents):
    return lz4.block.compress(contents, store_size=False)


def test_a_match_that_overlaps_itself(backend):
    assert ops.compression.lz4(bytes.fromhex("1a 78 01 00 50 78 78 78 78 78"), 20) == b"x" * 20
    assert ops.compression.lz4(b"\0", 0) == b""


def test_one_run_of_a_mebibyte(device):
    assert ops.compression.lz4(raw(b"x" * (1 << 20)), 1 << 20) == b"x" * (1 << 20)


def test_a_block_with_more_sequences_than_a_loop_has_trips(lavapipe):
    contents = mixed(3 << 20)
    assert ops.compression.lz4_size(raw(contents)) == len(contents)
    assert ops.compression.lz4(raw(contents), len(contents)) == contents


@pytest.mark.parametrize(
    ("block", "size", "words"),
    [
        (lz4.frame.compress(b"x" * 99), 99, "looks like an LZ4 frame"),
        (lz4.block.compress(b"x" * 99), 99, "size prefix"),
        (raw(b"x" * 99), 98, "size given"),
        (raw(b"x" * 99), 1 << 40, "size given"),
        (raw(b"x" * 99), -1, "size given"),
        (raw(b"x" * 99)[:-1], 99, "ends within"),
        (b"", 0, "ends within"),
        (bytes.fromhex("10 78 00 00 00"), 5, "offset 0"),
        (bytes.fromhex("10 78 02 00 00"), 5, "before the start"),
    ],
    ids=range(9),
)
def test_an_error_says_what_is_wrong_and_names_the_block(backend, block, size, words):
    data, offsets = batch([raw(b"first block"), block])
    with pytest.raises(vyre.DataError, match=f"{words}.* of block 1") as caught:
        ops.compression.lz4(data, [11, size], offsets=offsets)
    assert caught.value.record == 1


def test_blocks_whose_contents_are_past_one_binding(windowed):
    contents = mixed(200_000) + bytes(200_000)
    parts = [contents[at : at + 3001] for at in range(0, len(contents), 3001)]
    data, offsets = batch([*map(raw, parts)])
    made, starts = ops.compression.lz4(data, [*map(len, parts)], offsets=offsets)
    assert (made, np.diff(starts).tolist()) == (contents, [*map(len, parts)])
    with pytest.raises(vyre.VyreError, match="for each record"):
        ops.compression.lz4(data, [1, 2], offsets=offsets)


@pytest.mark.parametrize("kind", ["reference", "lavapipe"])
@examples(80)
@given(data=st.data())
def test_a_damaged_block_gives_the_references_result_or_its_error(kind, data):
    contents = data.draw(CONTENTS)
    block = data.draw(damaged(st.just(raw(contents))))
    with vyre.use(open_backend(kind)):
        outcome = agrees("compression.lz4", as_bytes(block), np.array([len(contents)]))
        agrees("compression.lz4_size", as_bytes(block))
    assert block != raw(contents) or outcome == (contents,)


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.parametrize("level", [0, 9])
def test_frames_of_python_lz4(device, linked, level):
    contents = mixed(400_000)
    checks = {"content_checksum": True, "block_checksum": bool(level), "store_size": bool(level)}
    assert (
        vyre.formats.lz4(lz4.frame.compress(contents, level, block_linked=linked, **checks))
        == contents
    )


def test_linked_blocks_of_any_length_in_runs_that_fit_a_binding():
    contents = mixed(900_000)
    with lz4.frame.LZ4FrameCompressor(auto_flush=True) as compressor:
        pieces = [
            compressor.compress(contents[at : at + 7001]) if at >= 0 else compressor.begin()
            for at in range(-7001, len(contents), 7001)
        ]
        frame = b"".join(pieces) + compressor.flush()
    with vyre.use(open_backend("lavapipe", 1 << 20)):
        assert vyre.formats.lz4(frame) == contents


@pytest.mark.parametrize(
    "flags", ["-1", "-9 -B4 -BD -BX --content-size", "-B5 --no-frame-crc", "-l"]
)
def test_files_of_the_lz4_tool(lavapipe, tmp_path, flags):
    if not shutil.which("lz4"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("there is no lz4 tool")
    (plain := tmp_path / "plain").write_bytes(contents := mixed(600_000))
    file = subprocess.check_output(["lz4", "-c", *flags.split(), plain])
    assert vyre.formats.lz4(file + SKIPPABLE + file) == contents * 2


def test_empty_skippable_and_joined_frames(reference):
    frames = [lz4.frame.compress(each) for each in (b"", b"one", b"two" * 30_000)]
    assert (
        vyre.formats.lz4(SKIPPABLE + b"".join(frames) + frames[1])
        == b"one" + b"two" * 30_000 + b"one"
    )
    assert vyre.formats.lz4(SKIPPABLE) == vyre.formats.lz4(frames[0]) == b""


def test_an_empty_file_has_empty_contents(reference):
    assert vyre.formats.lz4(b"") == b""


def naming_a_dictionary(blocks, linked):
    header = bytes([0x41 if linked else 0x61, 0x40]) + (7).to_bytes(4, "little")
    sized = b"".join(len(block).to_bytes(4, "little") + block for block in blocks)
    checksum = bytes([xxh32_intdigest(header) >> 8 & 0xFF])
    return bytes.fromhex("04224d18") + header + checksum + sized + bytes(4)


@pytest.mark.parametrize("linked", [False, True])
def test_a_dictionary_is_needed_only_by_a_frame_that_uses_it(reference, linked):
    words = b"the words of a dictionary, " * 3
    unused = naming_a_dictionary([raw(words), raw(words)], linked)
    assert vyre.formats.lz4(unused) == lz4.frame.decompress(unused) == words * 2
    using = lz4.block.compress(words, store_size=False, dict=words)
    with pytest.raises(vyre.DataError, match="needs a dictionary") as caught:
        vyre.formats.lz4(unused + naming_a_dictionary([using, raw(words)], linked))
    assert (caught.value.offset, isinstance(caught.value, vyre.Unsupported)) == (len(unused), True)
    with pytest.raises(vyre.DataError, match="damaged block"):
        vyre.formats.lz4(naming_a_dictionary([raw(words)[:-1]], linked))


@pytest.mark.slow_for("True")
@pytest.mark.parametrize("store_size", [False, True])
def test_max_size_is_checked_before_anything_is_decompressed(reference, monkeypatch, store_size):
    frame = lz4.frame.compress(bytes(70_000), store_size=store_size, block_linked=False)
    assert vyre.formats.lz4(frame, max_size=70_000) == bytes(70_000)
    monkeypatch.delattr(ops.compression, "lz4")
    with pytest.raises(vyre.VyreError, match="max_size is 139,999"):
        vyre.formats.lz4(frame * 2, max_size=139_999)


@examples(300)
@given(st.data())
def test_a_damaged_file_gives_what_liblz4_gives_or_an_error(data):
    contents, options = data.draw(CONTENTS), ("content_checksum", "block_checksum", "store_size")
    whole = lz4.frame.compress(contents, **{name: data.draw(st.booleans()) for name in options})
    file = data.draw(damaged(st.just(whole)))
    try:
        with vyre.use(open_backend("lavapipe")):
            found = vyre.formats.lz4(file, max_size=1 << 16)
    except vyre.VyreError:
        assert file != whole
    else:
        try:
            # The lz4 tool reads an empty file as empty contents, but this function refuses it.
            assert found == (lz4.frame.decompress(file) if file else b"")
        except RuntimeError as error:
            # liblz4 alone refuses a block whose last match is too near its end.
            assert "decompressionFailed" in str(error)  # noqa: PT017


def test_an_estimate_that_is_past_one_binding_is_no_refusal(windowed):
    contents = mixed(1 << 16)[25_000:45_000]
    assert ops.compression.lz4(raw(contents), len(contents)) == contents
    with pytest.raises(vyre.DataError, match="size given"):
        ops.compression.lz4(raw(contents), 1_000_000)


def test_more_linked_blocks_than_one_binding_has_state_for():
    with lz4.frame.LZ4FrameCompressor(auto_flush=True) as compressor:
        pieces = [
            compressor.begin(),
            *(compressor.compress(b"x") for _ in range(3000)),
            compressor.flush(),
        ]
    with vyre.use(open_backend("lavapipe", 1 << 16)):
        assert vyre.formats.lz4(b"".join(pieces)) == b"x" * 3000
