"""zstd blocks and frames, from the zstandard library."""

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

import vyre
from tests.conftest import open_backend
from tests.support.arrays import random_array
from tests.support.oracles import agrees, as_bytes, damaged
from tests.support.sweeps import examples
from vyre import ops

FIVE = bytes.fromhex("28 b5 2f fd 20 05 2b 00 00 78")


def noise(size):
    return random_array(np.uint8, size, size).tobytes()


def test_one_frame_and_two(backend):
    assert vyre.formats.zstd(FIVE) == b"x" * 5
    assert vyre.formats.zstd(FIVE + bytes.fromhex("502a4d18 01000000 00") + FIVE) == b"x" * 10


@pytest.mark.parametrize("size", [0, 255, 256, 70_000, 1 << 17])
@pytest.mark.parametrize("checked", [False, True])
def test_frames_of_raw_and_rle_blocks(device, size, checked):
    contents = noise(size) + (bytes(3 << 17) + noise(9) if size == 1 << 17 else b"")
    compressor = zstandard.ZstdCompressor(write_checksum=checked, write_content_size=checked)
    assert vyre.formats.zstd(compressor.compress(contents)) == contents


def test_a_compressed_block_is_an_error_that_says_so(reference):
    frame = zstandard.compress(b"some text, and some more text. " * 50)
    with pytest.raises(vyre.DataError, match="is compressed"):
        vyre.formats.zstd(frame)
    with pytest.raises(vyre.DataError, match="is compressed"):
        ops.compression.zstd(frame[zstandard.frame_header_size(frame) :], 1550)
    with pytest.raises(vyre.DataError, match="looks like a zstd frame"):
        ops.compression.zstd(FIVE, 5)


def test_max_size_is_checked_before_anything_is_expanded(reference, monkeypatch):
    run = (131072 << 3 | 2).to_bytes(3, "little") + b"x"
    bomb = bytes.fromhex("28 b5 2f fd 00 50") + run * 20_000 + b"\1\0\0"
    monkeypatch.delattr(ops.compression, "zstd")
    with pytest.raises(vyre.VyreError, match="2,621,440,000 bytes"):
        vyre.formats.zstd(bomb)


@examples(150)
@given(damaged(st.sampled_from([FIVE[6:], b"\x18\0\0abc"])), st.sampled_from([3, 5]))
def test_a_damaged_block_gives_the_references_result_or_its_error(block, size):
    with vyre.use(open_backend("lavapipe")):
        agrees("compression.zstd", as_bytes(block), np.array([size]))


@examples(300)
@given(st.data())
def test_a_damaged_frame_gives_what_zstandard_gives_or_an_error(data):
    options = {name: data.draw(st.booleans()) for name in ("write_checksum", "write_content_size")}
    whole = zstandard.ZstdCompressor(**options).compress(
        noise(data.draw(st.sampled_from([0, 9, 300])))
    )
    file = data.draw(damaged(st.sampled_from([whole, FIVE])))
    try:
        with vyre.use(open_backend("lavapipe")):
            found = vyre.formats.zstd(file, max_size=1 << 16)
    except vyre.VyreError:
        assert file not in (whole, FIVE)
    else:
        reader = zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj(
            read_across_frames=True
        )
        assert found == reader.decompress(file)
