"""Deflate streams, from zlib and made bit by bit."""

import zlib
from itertools import product

import numpy as np
import pytest

import vyre
from tests.conftest import open_backend
from tests.support.arrays import random_array
from tests.support.oracles import agrees, batch
from tests.support.streams import (
    WINDOW_BITS,
    corruptions,
    deflated,
    dynamic_header,
    field,
    member,
    packed,
    samples,
)
from tests.support.sweeps import slow
from tests.support.texts import mixed
from vyre import ops

FIXED = "110"
"""The bits that start a last block with the fixed codes."""
A, END, THREE_LONG = "10010001", "0000000", "0000001"
"""Words of the fixed code."""
RUN = b"x" * 99


def decompress_all(streams, contents, framing="raw"):
    data, offsets = batch(streams)
    made, starts = ops.compression.deflate(data, [*map(len, contents)], framing, offsets=offsets)
    assert np.diff(starts).tolist() == [*map(len, contents)]
    assert made == b"".join(contents)


@pytest.mark.slow_for("gzip")
@pytest.mark.sampled
@pytest.mark.parametrize("framing", WINDOW_BITS)
def test_every_level_and_strategy(device, framing):
    text = mixed(80_000)
    choices = [*product(range(10), range(zlib.Z_FIXED + 1), (1, 9))]
    contents = [text[800 * k :][: 5000 + k] for k in range(len(choices))]
    streams = [deflated(x, framing, *each) for x, each in zip(contents, choices, strict=True)]
    decompress_all([*streams, deflated(b"", framing)], [*contents, b""], framing)


@pytest.mark.parametrize("framing", ["raw", slow("zlib"), slow("gzip")])
def test_streams_with_more_symbols_than_a_loop_has_trips(device, framing):
    contents = [mixed(700_000), random_array(np.uint8, 300_000).tobytes(), bytes(1 << 20)]
    decompress_all([deflated(each, framing) for each in contents], contents, framing)


def test_lanes_that_each_have_many_headers_at_other_times(device):
    contents = [mixed(40_000)[37 * k :] for k in range(16)]
    decompress_all([deflated(each, memory=1) for each in contents], contents)


def test_every_kind_of_flush(device):
    encoder, text = zlib.compressobj(wbits=-15), mixed(6000)
    flushes = (zlib.Z_PARTIAL_FLUSH, zlib.Z_SYNC_FLUSH, zlib.Z_FULL_FLUSH, zlib.Z_BLOCK)
    pieces = (
        encoder.compress(text[60 * k :][:60]) + encoder.flush(flushes[k % 4]) for k in range(100)
    )
    decompress_all([b"".join(pieces) + encoder.flush()], [text])


def test_streams_that_zlib_reads_and_never_writes(backend):
    longest = {**{k: k + 1 for k in range(14)}, 256: 15, 257: 15}
    far_words = {**{k: k + 1 for k in range(15)}, 15: 15}
    literals = "".join("1" * k + "0" for k in range(14)) * 20
    far_match = "1" * 30 + field(63, 6)
    streams = [
        dynamic_header({256: 1}, {}) + "0",
        dynamic_header({97: 1, 256: 2, 285: 2}, {0: 1}) + "0" + "110" + "10",
        dynamic_header(longest, far_words) + literals + far_match + "1" * 14 + "0",
        # The length 258 by its other symbol, then the greatest distance.
        FIXED
        + A
        + ("11000100" + "11111" + "00000") * 127
        + A
        + THREE_LONG
        + "11101"
        + "1" * 13
        + END,
    ]
    contents = [zlib.decompress(packed(each), -15) for each in streams]
    assert [*map(len, contents)] == [0, 259, 283, 32_771]
    decompress_all([*map(packed, streams)], contents)


def test_sequences_that_outgrow_the_first_estimate(device):
    dense = dynamic_header({97: 2, 256: 2, 257: 1}, {0: 1}) + "10" + "00" * 5000 + "11"
    decompress_all([deflated(RUN), packed(dense)], [RUN, b"a" * 15_001])


def test_more_streams_than_are_read_at_a_time():
    contents = [b"%d" % k * (k % 7) for k in range(1100)]
    with vyre.use(open_backend("cpu")):
        decompress_all([*map(deflated, contents)], contents)


@pytest.mark.slow_for("lavapipe")
def test_every_field_of_a_gzip_header(device):
    fields = [*product((None, b"", b"ex\0ra"), (None, b"name"), (None, b""), (False, True))]
    fields.append((bytes(65_535), b"n" * 3000, b"c" * 3000, True))
    decompress_all([member(RUN, *each) for each in fields], [RUN] * len(fields), "gzip")


def with_dictionary():
    encoder = zlib.compressobj(zdict=RUN)
    return encoder.compress(RUN) + encoder.flush()


def changed(stream, at):
    return stream[:at] + bytes([stream[at] ^ 1]) + stream[at:][1:]


@pytest.mark.slow_for("lavapipe")
@pytest.mark.parametrize(
    ("framing", "stream", "size", "words"),
    [
        ("raw", deflated(RUN, "gzip"), 99, "another framing"),
        ("raw", deflated(RUN, "zlib"), 99, "another framing"),
        ("zlib", deflated(RUN), 99, "does not start with the header"),
        ("gzip", deflated(RUN), 99, "does not start with the header"),
        ("zlib", with_dictionary(), 99, "preset dictionary"),
        ("gzip", changed(member(RUN), 2), 99, "unknown method"),
        ("gzip", changed(member(RUN, checked=True), 5), 99, "fails its checksum"),
        ("raw", b"\7", 0, "reserved type"),
        ("raw", b"\1\0\0\xff\xfe", 0, "stored length"),
        ("raw", packed(dynamic_header({97: 1, 256: 2}, {})), 0, "no Huffman code"),
        ("raw", packed(dynamic_header({97: 1, 98: 1}, {})), 0, "no Huffman code"),
        ("raw", packed(dynamic_header({256: 1}, {0: 1, 1: 1, 2: 1})), 0, "no Huffman code"),
        ("raw", packed(dynamic_header({256: 1}, {}) + "1"), 0, "stands for nothing"),
        ("raw", packed(FIXED + "11000110"), 0, "stands for nothing"),
        ("raw", packed(FIXED + A + THREE_LONG + "11110"), 4, "stands for nothing"),
        ("raw", packed(FIXED + A + THREE_LONG + "00001" + END), 4, "before the start"),
        ("raw", b"", 0, "ends early"),
        ("raw", deflated(RUN)[:-1], 99, "ends early"),
        ("gzip", member(RUN)[:-1], 99, "ends early"),
        ("gzip", member(RUN) * 2, 99, "more bytes follow"),
        ("raw", deflated(RUN), 98, "size given"),
        ("zlib", deflated(RUN, "zlib"), 100, "size given"),
        ("raw", deflated(RUN), 1 << 40, "size given"),
        ("raw", deflated(b""), -1, "size given"),
        ("zlib", changed(deflated(RUN, "zlib"), -1), 99, "check in its trailer"),
        ("gzip", changed(member(RUN), -5), 99, "check in its trailer"),
        ("gzip", changed(member(RUN), -1), 99, "check in its trailer"),
    ],
    ids=range(27),
)
def test_an_error_says_what_is_wrong_and_names_the_first_bad_stream(
    device, framing, stream, size, words
):
    data, offsets = batch([deflated(b"first stream", framing), stream, b"\xff" * 20])
    with pytest.raises(vyre.DataError, match=f"{words}.* of stream 1"):
        ops.compression.deflate(data, [12, size, 5], framing, offsets=offsets)
    agrees("compression.deflate", data, np.array([12, size, 5]), offsets, framing=framing)


def test_streams_whose_contents_are_past_one_binding(windowed):
    contents = [(mixed(20_000) + bytes(100_000))[at : at + 3001] for at in range(0, 120_000, 3001)]
    decompress_all([*map(deflated, contents)], contents)


@pytest.mark.parametrize("framing", WINDOW_BITS)
@pytest.mark.parametrize(
    ("kind", "count"), [("cpu", 600), slow("cpu", 100_000), slow("lavapipe", 600)]
)
def test_a_damaged_stream_gives_zlibs_result_or_its_error(kind, count, framing):
    pairs = [*product(samples(), [(0, 0), (6, 0), (6, zlib.Z_FIXED), (6, zlib.Z_HUFFMAN_ONLY)])]
    streams = [deflated(contents, framing, *options) for contents, options in pairs]
    with vyre.use(open_backend(kind)):
        for number, stream in corruptions(streams, count):
            # Damage that zlib does not notice may change the size.
            try:
                size = len(zlib.decompress(stream, WINDOW_BITS[framing]))
            except zlib.error:
                size = len(pairs[number][0])
            data, offsets = batch([stream])
            agrees("compression.deflate", data, np.array([size]), offsets, framing=framing)
