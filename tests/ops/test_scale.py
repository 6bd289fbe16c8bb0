"""Every layer 2 op at 100 MB on each device, and at 64 KiB on the interpreter."""

import base64
import zlib

import lz4.block
import lz4.frame
import numpy as np
import pytest
import zstandard

import vyre
from tests.conftest import DEVICES, open_backend
from tests.support.arrays import random_array, same
from tests.support.graphs import power_law, scipy_depths
from tests.support.oracles import agrees, as_bytes
from tests.support.texts import mixed
from vyre import ops
from vyre_tools.bench.workloads import javascript

LARGE = [
    pytest.param((kind, 100_000_000), marks=pytest.mark.slow, id=kind)
    for kind in DEVICES
    if kind != "opengl"
]


@pytest.fixture(params=[pytest.param(("reference", 1 << 16), id="reference"), *LARGE])
def size(request):
    kind, nbytes = request.param
    with vyre.use(open_backend(kind)):
        yield nbytes


def test_sorts(size):
    """At 100 MB, the positions and the counts are past lavapipe's binding."""
    x = random_array(np.uint32, size // 4) >> np.uint32(7)
    order = np.argsort(x, kind="stable")
    same(ops.collection.sort(x), x[order])
    same(ops.collection.argsort(x), order)
    same(ops.collection.sort_pairs(x, ~x)[1], ~x[order])


def test_sort_and_unique_of_one_and_a_half_times_as_much(size):
    x = random_array(np.int32, size * 3 // 8) >> 7
    same(ops.collection.sort(x), np.sort(x))
    for actual, expected in zip(
        ops.collection.unique(x), np.unique(x, return_counts=True), strict=True
    ):
        same(actual, expected)


def test_filter_and_indexing(size):
    x = random_array(np.uint32, size // 4)
    index = x >> np.uint32(12)
    agrees("collection.filter", x, x % 3 == 0)
    agrees("collection.gather", x, index)
    agrees("collection.scatter", x, index, size=1_000_000)
    agrees("collection.scatter_add", x, index, size=1_000_000)
    agrees("collection.bincount", index, bins=1_000_000)
    agrees("collection.reduce", x, np.array([1, 2, len(x) // 3, len(x)]))


@pytest.mark.slow
def test_hashes(size):
    data = random_array(np.uint8, size)
    for id in ("hash.crc32c", "hash.fnv1a32", "hash.fnv1a64", "hash.rolling"):
        agrees(id, data)
    agrees("hash.entropy", data >> 3)
    agrees("hash.rolling", data, window=20)
    offsets = np.append(np.arange(0, size // 2, 100), size)
    expected = [zlib.crc32(each) for each in np.split(data, offsets[1:-1])]
    same(ops.hash.crc32(data, offsets=offsets), np.uint32(expected))
    agrees("hash.entropy", data >> 3, np.array([0, 9, size // 2, size]))


def test_decoders(size):
    content = random_array(np.uint8, size * 3 // 4).tobytes()
    assert ops.decode.base64(base64.encodebytes(content)) == content
    assert ops.decode.hex(content[: size // 2].hex().encode()) == content[: size // 2]
    for id, text in (("decode.url", b"a%2%c3%A9 "), ("decode.unicode", rb"\\\x41\ud83d\ude00 ")):
        (one,), copies = agrees(id, as_bytes(text)), size // len(text)
        assert ops.get(id)(text * copies) == one * copies
    decoded, _ = ops.decode.base64(b"QUJDRA==" * (size // 8), offsets=np.arange(0, size + 1, 8))
    assert decoded == b"ABCD" * (size // 8)


def test_tokenize(size):
    work = javascript(size)
    same(ops.string.tokenize(*work.operands), work.expected)


def test_graphs(size):
    nodes = size // 64
    offsets, targets = ops.graph.csr(*(edges := power_law(nodes, size // 8)), nodes)
    same(targets, edges[1][np.argsort(edges[0], kind="stable")])
    depths = scipy_depths(offsets, targets, nodes // 2)
    same(ops.graph.bfs(offsets, targets, nodes // 2), depths)
    same(
        ops.graph.reachability(offsets, targets, nodes // 2)[:, 2],
        depths[depths < nodes].astype(np.int64),
    )


@pytest.mark.slow
@pytest.mark.parametrize("linked", [False, True])
def test_lz4_frames(size, linked):
    contents = mixed(size)
    assert vyre.formats.lz4(lz4.frame.compress(contents, block_linked=linked)) == contents


@pytest.mark.slow
def test_one_lz4_block_and_zstd_frames(size):
    contents, noise = mixed(size), random_array(np.uint8, size).tobytes()
    assert ops.compression.lz4(lz4.block.compress(contents, store_size=False), size) == contents
    assert vyre.formats.zstd(zstandard.compress(noise)) == noise
    assert vyre.formats.zstd(zstandard.compress(contents)) == contents
