"""Snappy blocks, from libsnappy, which pyarrow holds."""

import numpy as np
import pyarrow as pa
import pytest

import vyre
from tests.conftest import open_backend
from tests.support.oracles import agrees, as_bytes, batch
from tests.support.streams import corruptions, samples
from tests.support.sweeps import slow
from tests.support.texts import mixed
from vyre import ops
from vyre_conform.reference import Refused

RUN = b"x" * 99


def raw(contents):
    return pa.compress(contents, "snappy", asbytes=True)


def decompress_all(contents):
    data, offsets = batch([*map(raw, contents)])
    made, starts = ops.compression.snappy(data, [*map(len, contents)], offsets=offsets)
    assert (made, np.diff(starts).tolist()) == (b"".join(contents), [*map(len, contents)])


def test_blocks_of_every_kind(backend):
    decompress_all([*samples(), mixed(30_000)])


@pytest.mark.slow
def test_a_block_with_more_sequences_than_a_loop_has_trips(device):
    contents = mixed(2 << 20) + bytes(1 << 20)
    assert ops.compression.snappy(raw(contents), len(contents)) == contents


def test_elements_that_libsnappy_reads_and_never_writes(device):
    run = mixed(70_000)
    block = bytes.fromhex("f4 a2 84 80 00  f8 6f 11 01") + run + bytes.fromhex("fc 00 00 00 00 21")
    block += bytes.fromhex("07 71 11 01 00  02 01 00")
    assert ops.compression.snappy(block, 70_004) == run + b"!" + run[:2] + run[1:2]
    assert pa.decompress(block, 70_004, "snappy") == run + b"!" + run[:2] + run[1:2]


@pytest.mark.parametrize(
    ("block", "size", "words"),
    [
        (b"\xff\x06\0\0sNaPpY", 99, "framed Snappy stream"),
        (b"\x82SNAPPY\0\0\0\0\1", 99, "framed Snappy stream"),
        (raw(RUN), 98, "another size"),
        (raw(RUN), -1, "another size"),
        (b"\xff\xff\xff\xff\x07\0x", (1 << 31) - 1, "cannot hold"),
        (raw(RUN)[:-1], 99, "ends early"),
        (b"\2\0x", 2, "ends early"),
        (b"\1\xfc\xff\xff\xff\xffx", 1, "ends early"),
        (b"", 0, "ends early"),
        (raw(RUN) + b"\0x", 99, "past its size"),
        (b"\4\0x\1\1", 4, "past its size"),
        (b"\5\0x\1\0", 5, "offset 0"),
        (b"\5\0x\1\2", 5, "before the start"),
    ],
    ids=range(13),
)
def test_an_error_says_what_is_wrong_and_names_the_block(backend, block, size, words):
    data, offsets = batch([raw(b"first block"), block])
    with pytest.raises(vyre.DataError, match=f"{words}.* of block 1"):
        ops.compression.snappy(data, [11, size], offsets=offsets)
    agrees("compression.snappy", data, np.array([11, size]), offsets)


def test_blocks_whose_contents_are_past_one_binding(windowed):
    contents = mixed(40_000) + bytes(100_000)
    decompress_all([contents[at : at + 3001] for at in range(0, len(contents), 3001)])


@pytest.mark.parametrize(
    ("kind", "count"), [("cpu", 1000), ("lavapipe", 100), slow("cpu", 100_000)]
)
def test_a_damaged_block_gives_libsnappys_result_or_an_error(kind, count):
    contents = samples()
    with vyre.use(open_backend(kind)):
        for number, block in corruptions([*map(raw, contents)], count):
            size = len(contents[number])
            outcome = agrees("compression.snappy", as_bytes(block), np.array([size]))
            if not isinstance(outcome, Refused):
                assert outcome == (pa.decompress(block, size, "snappy", asbytes=True),)
