"""zstd blocks, frames and files, from libzstd."""

from itertools import pairwise

import numpy as np
import pytest
import zstandard

import vyre
from tests.conftest import open_backend
from tests.support.arrays import random_array
from tests.support.oracles import agrees, as_bytes, batch
from tests.support.texts import mixed
from vyre import ops
from vyre.backends import selection
from vyre.formats import _frames
from vyre_conform.cases import zstd_frames

MAGIC = bytes.fromhex("28 b5 2f fd")
FIVE = MAGIC + bytes.fromhex("20 05 2b 00 00 78")
SKIPPABLE = bytes.fromhex("502a4d18 01000000 00")
TEXT = mixed(3000)
CHECKED = zstandard.ZstdCompressor(write_checksum=True).compress(TEXT)


@pytest.fixture
def cpu():
    with vyre.use(open_backend("cpu")):
        yield


def noise(size):
    return random_array(np.uint8, size, size).tobytes()


def block(body, kind=2, last=True, size=None):
    return ((len(body) if size is None else size) << 3 | kind << 1 | last).to_bytes(
        3, "little"
    ) + body


def unsized(*blocks, window=0x50):
    return MAGIC + bytes([0, window]) + b"".join(blocks)


def streamed(contents, cuts, **parameters):
    """A frame that states no size, with a flush at each cut."""
    settings = zstandard.ZstdCompressionParameters(write_checksum=True, **parameters)
    stream = zstandard.ZstdCompressor(compression_params=settings).compressobj()
    return (
        b"".join(
            stream.compress(contents[start:stop]) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
            for start, stop in pairwise([0, *cuts, len(contents)])
        )
        + stream.flush()
    )


def decompressed(record, size):
    """The result of a batch of one record, which shares its shaders with vyre.formats."""
    return ops.compression.zstd(record, size, offsets=[0, len(record)])[0]


@pytest.mark.slow_for("lavapipe")
def test_concatenated_and_skippable_frames(backend):
    assert vyre.formats.zstd(SKIPPABLE + FIVE + SKIPPABLE + CHECKED) == b"x" * 5 + TEXT
    assert decompressed(SKIPPABLE + CHECKED + FIVE + SKIPPABLE, 3005) == TEXT + b"x" * 5
    assert vyre.formats.zstd(SKIPPABLE) == decompressed(SKIPPABLE, 0) == b""


def test_a_lone_block_of_each_type(cpu):
    assert ops.compression.zstd(FIVE[6:], 5) == b"x" * 5
    assert ops.compression.zstd(block(noise(300_000), kind=0), 300_000) == noise(300_000)
    assert ops.compression.zstd(CHECKED[zstandard.frame_header_size(CHECKED) : -4], 3000) == TEXT


def test_version_1_takes_only_raw_and_rle_blocks(reference):
    old = ops.get("compression.zstd", version=1)
    assert old(FIVE[6:], 5) == b"x" * 5
    with pytest.raises(vyre.DataError, match="neither raw nor RLE"):
        old(CHECKED[zstandard.frame_header_size(CHECKED) : -4], 3000)


@pytest.mark.slow_for("lavapipe")
def test_a_batch_of_frames_of_every_kind(device):
    records = [zstd_frames.random_record(as_bytes(noise(size))) for size in range(0, 4000, 37)]
    data, offsets = batch([record for record, _ in records])
    sizes = np.array([size for _, size in records])
    reader = zstandard.ZstdDecompressor().decompressobj(read_across_frames=True)
    expected = reader.decompress(data[offsets[0] : offsets[-1]])
    assert agrees("compression.zstd@2", data, sizes, offsets)[0] == expected
    assert ops.compression.zstd_size(data, offsets=offsets).tolist() == sizes.tolist()


def test_every_level(cpu):
    contents = mixed(300_000)
    for level in (-100, *range(-7, 0), *range(1, 23)):
        frame = zstandard.ZstdCompressor(level, write_checksum=True).compress(contents)
        assert vyre.formats.zstd(frame) == contents, level


@pytest.mark.parametrize(
    "strategy", range(zstandard.STRATEGY_FAST, zstandard.STRATEGY_BTULTRA2 + 1)
)
@pytest.mark.parametrize("window_log", [10, 20])
def test_every_strategy_with_flushes(cpu, strategy, window_log):
    contents, cuts = mixed(200_000), [1, 2, 50, *range(400, 30_000, 700)]
    frame = streamed(contents, cuts, strategy=strategy, window_log=window_log)
    assert vyre.formats.zstd(frame) == contents


def test_a_long_window(cpu):
    contents = noise(100_000) + bytes(40 << 20) + noise(100_000)
    frame = streamed(contents, [], window_log=27, enable_ldm=True)
    assert len(frame) < 120_000
    assert vyre.formats.zstd(frame) == contents


def test_a_frame_with_more_sequences_and_blocks_than_a_loop_has_trips(device):
    contents = mixed(3 << 20)
    assert vyre.formats.zstd(streamed(contents, range(3, 210_000, 3))) == contents


def test_a_block_with_the_most_sequences(device):
    # RLE tables, and so no bits but the last: no literals, and 3 bytes from a repeated distance.
    full = block(b"\0\xff" + (43_690 - 0x7F00).to_bytes(2, "little") + b"\x54\0\0\0\1")
    frame = unsized(block(b"abcdefgh", kind=0, last=False), full)
    assert vyre.formats.zstd(frame) == zstandard.decompress(frame, 131_078)


def test_a_batch_that_is_past_one_binding(windowed):
    contents = [mixed(size) for size in range(3000, 3020)]
    data, offsets = batch([*map(zstandard.compress, contents)])
    made, _ = ops.compression.zstd(data, [*map(len, contents)], offsets=offsets)
    assert made == b"".join(contents)


@pytest.mark.parametrize(
    ("record", "size", "words", "offset"),
    [
        (b"", 0, "no zstd frame", 0),
        (b"\x1f\x8b\x08 is gzip", 9, "no zstd frame", 0),
        (CHECKED[:-1], 3000, "ends early", len(CHECKED) - 1),
        (FIVE + b"more", 5, "not a frame", 10),
        (MAGIC + b"\x28" + FIVE[5:], 5, "reserved bit", 0),
        (MAGIC + b"\x21\x07" + FIVE[5:], 5, "needs a dictionary", 0),
        (unsized(block(b"", kind=3)), 0, "block is damaged", 6),
        (unsized(block(b"\0\1\xfc\1")), 3, "block is damaged", 6),
        (FIVE + unsized(block(b"\0\1\x54\0\0\0\1")), 8, "before the start", 16),
        (FIVE + MAGIC + b"\x20\x06" + FIVE[6:], 10, "another size than it states", 10),
        (CHECKED, 2999, "size given", 0),
        (CHECKED, 3001, "size given", 0),
        (CHECKED, -1, "size given", 0),
        (CHECKED, 1 << 40, "size given", 0),
        (FIVE + CHECKED[:-1] + bytes([CHECKED[-1] ^ 1]), 3005, "checksum", 10),
    ],
    ids=range(15),
)
def test_an_error_names_the_first_bad_record(device, record, size, words, offset):
    data, offsets = batch([CHECKED, record, b"bad"])
    with pytest.raises(vyre.DataError, match=words) as caught:
        ops.compression.zstd(data, [3000, size, 0], offsets=offsets)
    assert (caught.value.record, caught.value.offset) == (1, offset)


def test_an_error_in_a_file_has_its_offset_there(cpu):
    with pytest.raises(vyre.DataError, match=r"fail their checksum, at offset 19\. Fix"):
        vyre.formats.zstd(FIVE + SKIPPABLE + CHECKED[:-4] + b"oops")
    with pytest.raises(vyre.DataError, match="another size than it states, at offset 10"):
        vyre.formats.zstd(FIVE + MAGIC + b"\x20\x06" + FIVE[6:])


def test_a_dictionary_is_refused_by_name(cpu):
    samples = [TEXT[k : k + 200] for k in range(0, 2000, 10)]
    dictionary = zstandard.train_dictionary(1000, samples, dict_id=77)
    with pytest.raises(vyre.Unsupported, match="needs the dictionary 77"):
        vyre.formats.zstd(zstandard.ZstdCompressor(dict_data=dictionary).compress(TEXT))


def test_max_size_is_checked_before_anything_is_expanded(cpu, monkeypatch):
    assert vyre.formats.zstd(streamed(TEXT, []), max_size=3000) == TEXT
    monkeypatch.delattr(ops.compression, "zstd")
    for frame in (CHECKED, streamed(TEXT, [])):
        with pytest.raises(vyre.formats.OverMaxSize, match="3,000 bytes"):
            vyre.formats.zstd(frame, max_size=2999)
    end = block(b"", kind=0)
    with pytest.raises(vyre.formats.OverMaxSize, match="2,621,440,000 bytes"):
        vyre.formats.zstd(unsized(block(b"x", 1, False, 1 << 17) * 20_000, end))
    repeated_literals = block((1 << 21 | 13).to_bytes(3, "little") + b"x\0", last=False)
    with pytest.raises(vyre.formats.OverMaxSize, match="2,147,483,647 bytes or more"):
        vyre.formats.zstd(unsized(repeated_literals * 20_000, end))
    with pytest.raises(vyre.Unsupported, match="2 GiB or more"):
        vyre.formats.zstd(unsized(repeated_literals * 20_000, end), max_size=1 << 40)


def test_few_streams_run_on_cpu_unless_a_backend_is_named(monkeypatch):
    monkeypatch.delenv("VYRE_BACKEND", raising=False)
    monkeypatch.delenv("VYRE_ADAPTER", raising=False)
    monkeypatch.setattr(selection, "_best", lambda: selection.resolve("reference"))
    for sizes, expected in (([9], "cpu"), ([900] + [9] * 999, "cpu"), ([9] * 999, "reference")):
        with _frames.fastest(sizes):
            assert selection.current() is selection.resolve(expected)
    with vyre.use("reference"), _frames.fastest([9]):
        assert selection.current() is selection.resolve("reference")
