"""Seeded corruptions of zstd frames and LZ4 blocks give the library's result, or an error."""

import lz4.block
import numpy as np
import pytest
import zstandard

import vyre
from tests.conftest import open_backend
from tests.support.oracles import batch
from tests.support.sweeps import slow
from tests.support.texts import mixed
from vyre import ops
from vyre_conform.cases import lz4_blocks, zstd_frames

COPIES = 50
COUNTS = [1000, slow(100_000)]


def corrupted(rng, whole):
    data = bytearray(whole)
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        # Half of the changes are near the start, where the headers and tables are.
        at = rng.integers(max(len(data), 1)) // rng.choice([1, 8])
        flipped = bytes(byte ^ 1 << rng.integers(8) for byte in data[at : at + 1])
        edits = [(1, flipped)] * 5 + [(1, rng.bytes(1)), (4, rng.bytes(4)), (0, rng.bytes(1))]
        count, new = [*edits, (1, b""), (len(data), b"")][rng.integers(10)]
        data[at : at + count] = new
    return bytes(data)


def contents_of(rng, text):
    size = int(2 ** rng.uniform(3, 13))
    start = rng.integers(len(text) - size)
    return zstd_frames.random_contents(rng, size) if rng.integers(2) else text[start:][:size]


def outcomes(op, records, size):
    """Yields each record with its result or None. A batch goes on after each record that fails."""
    data, offsets = batch(records)
    first, stop = 0, len(records)
    while first < len(records):
        try:
            made, starts = op(data, size, offsets=offsets[first : stop + 1])
        except vyre.DataError as error:
            if error.record:
                stop = first + error.record
                continue
            yield records[first], None
            first += 1
        else:
            for k in range(stop - first):
                yield records[first + k], made[starts[k] : starts[k + 1]]
            first = stop
        stop = min(first + 4, len(records))


def results(op, compress, count):
    """Returns each of `count` corrupted records that the op accepts, with its result."""
    rng, text, accepted = np.random.default_rng(count), mixed(200_000), []
    with vyre.use(open_backend("cpu")):
        for _ in range(count // COPIES):
            whole = compress(rng, contents := contents_of(rng, text))
            records = [whole, *(corrupted(rng, whole) for _ in range(COPIES))]
            (_, intact), *others = outcomes(op, records, len(contents))
            assert intact == contents
            accepted += [(record, made) for record, made in others if made is not None]
    assert count // 50 < len(accepted) < count * 0.9
    return accepted


@pytest.mark.slow
@pytest.mark.parametrize("count", COUNTS)
def test_zstd(count):
    library = zstandard.ZstdDecompressor(max_window_size=1 << 31)
    for record, made in results(ops.compression.zstd, zstd_frames.random_frame, count):
        if record.startswith(zstandard.FRAME_HEADER):
            assert made == library.decompress(record, len(made) + 1)
        else:
            # This one has become a lone block or a skippable frame.
            assert made == zstd_frames.decompress(record, len(made))


@pytest.mark.parametrize("count", COUNTS)
def test_lz4(count):
    def compress(rng, contents):
        mode = str(rng.choice(["default", "high_compression"]))
        return lz4.block.compress(contents, mode, store_size=False)

    refused = 0
    for record, made in results(ops.compression.lz4, compress, count):
        assert made == lz4_blocks.decompress(record)
        try:
            assert made == lz4.block.decompress(record, len(made))
        except lz4.block.LZ4BlockError:
            # liblz4 alone refuses a block whose last match is too near its end.
            refused += 1
    assert refused < count // 200
