"""Hashes and segmented reductions, of one record and of batches."""

import hashlib
import zlib

import numpy as np
import pytest

import vyre
from tests.conftest import SMALL_BINDING
from tests.support.arrays import random_array, same
from tests.support.oracles import agrees, as_bytes, batch
from vyre import ops

HASHES = [
    "hash.crc32",
    "hash.crc32c",
    "hash.fnv1a32",
    "hash.fnv1a64",
    "hash.entropy",
    "hash.rolling",
    "hash.sha256",
]


def test_long_input_and_bytes_past_ascii(backend):
    data = random_array(np.uint8, 100_003)
    assert ops.hash.crc32(data) == zlib.crc32(data)
    agrees("hash.fnv1a32", data)
    assert ops.hash.fnv1a32(b"\xc3\xa9") == 0x1E9DE8C1


def test_one_record_is_hashed_past_the_loop_limit(lavapipe):
    agrees("hash.fnv1a64", random_array(np.uint8, 1_200_000))


def test_sha256_pads_each_length_at_each_alignment(backend):
    records = [random_array(np.uint8, size, size).tobytes() for size in range(131)]
    data, offsets = batch(records)
    expected = as_bytes(b"".join(hashlib.sha256(each).digest() for each in records))
    same(ops.hash.sha256(data, offsets=offsets), expected.reshape(-1, 32))


def test_sha256_of_one_record_past_the_loop_limit(device):
    data = random_array(np.uint8, 4_300_003)
    assert ops.hash.sha256(data) == hashlib.sha256(data).digest()


def test_each_record_has_its_own_entropy(backend):
    same(ops.hash.entropy(b"aaaabbbb", offsets=np.int32([0, 4, 8])), np.uint32([0, 0]))
    assert (ops.hash.entropy(b""), ops.hash.entropy(bytes(range(256)))) == (0, 8000)


def test_entropy_is_within_1_of_the_true_value(lavapipe):
    rng = np.random.default_rng(0)
    records = [
        (rng.random(n) ** p * 256).astype(np.uint8)
        for n in (2, 7, 300, 4096, 4097, 90_000)
        for p in (1, 3, 50, 9000)
    ]
    data, offsets = batch([each.tobytes() for each in records])
    for record, found in zip(records, ops.hash.entropy(data, offsets=offsets), strict=True):
        shares = np.unique(record, return_counts=True)[1] / len(record)
        assert abs(found + 1000 * (shares * np.log2(shares)).sum()) <= 1
        assert found == ops.hash.entropy(record)


@pytest.mark.parametrize("id", HASHES)
def test_a_batch_past_one_binding_with_a_record_that_is_too(windowed, id):
    sizes = [0, 5, SMALL_BINDING + 7, 0, *range(300), 9000]
    data, offsets = batch([random_array(np.uint8, size, size).tobytes() for size in sizes])
    agrees(id, data, offsets)


def test_more_records_than_one_binding_has_offsets_for(windowed):
    x = random_array(np.int64, 10_000)
    result = ops.collection.reduce(vyre.asarray(x), "max", offsets=vyre.asarray(np.arange(10_001)))
    same(result, x)


@pytest.mark.parametrize("window", [1, 16, 17, 5000])
def test_rolling_hashes_across_windows(windowed, window):
    agrees("hash.rolling", random_array(np.uint8, 40_000), window=window)


def test_a_rolling_window_of_nothing_or_of_over_a_binding_is_refused(windowed):
    with pytest.raises(vyre.VyreError, match="window"):
        ops.hash.rolling(b"abc", 0)
    with pytest.raises(vyre.Unsupported, match="binding"):
        ops.hash.rolling(bytes(2 * SMALL_BINDING), SMALL_BINDING)


@pytest.mark.parametrize("size", [8, 2 * SMALL_BINDING])
@pytest.mark.parametrize(
    ("offsets", "at"), [([0, 5, 3], 2), ([-1, 2], 0), ([0, 1 << 32], 1), ([0, 5, -(1 << 63)], 2)]
)
def test_bad_offsets_are_an_error_that_says_which(windowed, size, offsets, at):
    assert agrees("hash.crc32", as_bytes(bytes(size)), np.array(offsets)).offset == at


@pytest.mark.parametrize("offsets", [[], [2]])
def test_a_batch_of_no_records(backend, offsets):
    same(ops.hash.crc32(b"abc", offsets=offsets), np.zeros(0, np.uint32))


@pytest.mark.parametrize("offsets", [2, [[0, 1], [2, 3]]])
def test_offsets_are_flat(reference, offsets):
    with pytest.raises(vyre.VyreError, match="flat array"):
        ops.hash.crc32(b"abc", offsets=offsets)
