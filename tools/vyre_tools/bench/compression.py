"""The rows of decompression and of SHA-256, each on many independent pieces of source text."""

import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from vyre_tools.bench import nvcomp
from vyre_tools.bench.row import Call, Entry, Prepared, Row
from vyre_tools.bench.workloads import Work, source_text

_CHUNK = 64 << 10
_RECORD = 4 << 10


def _chunks(compress: Callable[[bytes], bytes], nbytes: int) -> Work:
    """Returns source text, compressed in independent chunks."""
    text = source_text(nbytes)
    with ThreadPoolExecutor() as threads:
        chunks = [*threads.map(compress, map(bytes, text.reshape(-1, _CHUNK)))]
    data, offsets = np.frombuffer(b"".join(chunks), np.uint8), np.cumsum([0, *map(len, chunks)])
    return Work([data, np.full(len(chunks), _CHUNK), offsets], text, nbytes)


def _lz4(chunk: bytes) -> bytes:
    from lz4.block import compress

    return bytes(compress(chunk, store_size=False))


def _snappy(chunk: bytes) -> bytes:
    import pyarrow

    return bytes(pyarrow.compress(chunk, "snappy"))


def _zstd(chunk: bytes) -> bytes:
    import zstandard

    return zstandard.compress(chunk)


def _one_by_one(decompress: Callable[[Any, Any, int], Any]) -> Call:
    """Returns the entry of a library whose function takes its module, a chunk and a size."""

    def entry(module: Any, data: Any, sizes: Any, offsets: Any) -> Any:
        pairs = zip(pairwise(offsets.tolist()), sizes.tolist(), strict=True)
        parts = (decompress(module, data[a:b], size) for (a, b), size in pairs)
        return np.frombuffer(b"".join(parts), np.uint8)

    return entry


def _decompression(
    codec: str,
    compress: Callable[[bytes], bytes],
    library: str,
    decompress: Callable[[Any, Any, int], Any],
    needs: str | None = None,
) -> Row:
    """Returns the row of a codec, which is spelled as in the names of nvCOMP's functions."""

    def ours(ops: Any, data: Any, sizes: Any, offsets: Any) -> Any:
        return getattr(ops.compression, codec.lower())(data, sizes, offsets=offsets)[0]

    entries: dict[str, Entry] = {
        "vyre": ours,
        "nvCOMP": Prepared(partial(nvcomp.decoder, codec)),
        library: _one_by_one(decompress),
    }
    return Row(codec.lower(), partial(_chunks, compress), entries, needs=needs)


def _records(nbytes: int) -> Work:
    return Work([source_text(nbytes), np.arange(0, nbytes + 1, _RECORD)], nbytes=nbytes)


def _hashlib(hashlib: Any, data: Any, offsets: Any) -> Any:
    digests = (hashlib.sha256(data[a:b]).digest() for a, b in pairwise(offsets.tolist()))
    return np.frombuffer(b"".join(digests), np.uint8).reshape(-1, 32)


def rows() -> list[Row]:
    """Returns a row for each codec, and one for SHA-256."""
    return [
        _decompression("LZ4", _lz4, "liblz4", lambda lz4, x, size: lz4.decompress(x, size), "lz4"),
        _decompression(
            "Snappy",
            _snappy,
            "pyarrow",
            lambda arrow, x, size: arrow.decompress(x, size, "snappy"),
            "pyarrow",
        ),
        _decompression(
            "Deflate",
            partial(zlib.compress, wbits=-zlib.MAX_WBITS),
            "zlib",
            lambda zlib, x, size: zlib.decompress(x, -zlib.MAX_WBITS, size),
        ),
        _decompression(
            "Zstd", _zstd, "libzstd", lambda zstd, x, _: zstd.decompress(x), "zstandard"
        ),
        Row(
            "sha256",
            _records,
            {"vyre": lambda ops, x, cuts: ops.hash.sha256(x, offsets=cuts), "hashlib": _hashlib},
        ),
    ]
