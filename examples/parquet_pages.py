"""Decodes, searches and hashes the pages of a Parquet file without leaving the device.

    python examples/parquet_pages.py FILE WORD...

The host reads the footer and the pages' headers. It uploads the pages as they are compressed, and
gets back only their digests and the matches.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

import vyre
from vyre import ops
from vyre.engines import Matcher

DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    "SNAPPY": ops.compression.snappy,
    "GZIP": partial(ops.compression.deflate, framing="gzip"),
    "ZSTD": ops.compression.zstd,
    "UNCOMPRESSED": lambda data, sizes, offsets: (data, offsets),
}
# The types of Thrift's compact protocol that a page's header has.
TRUE, FALSE, I32, I64, BINARY, STRUCT = 1, 2, 5, 6, 8, 12
# The numbers of the fields of a PageHeader, and of the DataPageHeaderV2 in it.
SIZE, COMPRESSED_SIZE, VERSION_2 = 2, 3, 8
DEFINITION_BYTES, REPETITION_BYTES, IS_COMPRESSED = 5, 6, 7


@dataclass(frozen=True)
class Page:
    """The part of a page that its codec covers: where it lies in the file, and its decoded size."""

    column: str
    codec: str
    start: int
    stop: int
    size: int


def read_varint(stream: BytesIO) -> int:
    """Reads an integer of 7 bits to a byte."""
    value, shift = 0, 0
    while (byte := stream.read(1)[0]) > 127:
        value, shift = value | (byte & 127) << shift, shift + 7
    return value | byte << shift


def read_value(stream: BytesIO, kind: int) -> Any:
    """Reads a value of Thrift. A struct is a dict of its fields, by their numbers."""
    if kind in (TRUE, FALSE):
        return kind == TRUE
    if kind in (I32, I64):
        zigzag = read_varint(stream)
        return zigzag >> 1 ^ -(zigzag & 1)
    if kind == BINARY:
        return stream.read(read_varint(stream))
    if kind != STRUCT:
        raise ValueError(f"a page's header has a field of type {kind}. Fix: pass a sound file")
    fields, number = {}, 0
    while byte := stream.read(1)[0]:
        number = number + (byte >> 4) if byte >> 4 else read_value(stream, I32)
        fields[number] = read_value(stream, byte & 15)
    return fields


def pages_of(file: bytes) -> Iterator[Page]:
    """Yields the pages of every column, the dictionaries among them."""
    stream, footer = BytesIO(file), pq.read_metadata(BytesIO(file))
    groups = map(footer.row_group, range(footer.num_row_groups))
    for chunk in (group.column(k) for group in groups for k in range(group.num_columns)):
        end = stream.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
        end += chunk.total_compressed_size
        while stream.tell() < end:
            header = read_value(stream, STRUCT)
            # A page of version 2 keeps its levels uncompressed, and may keep its values so too.
            second, start = header.get(VERSION_2, {}), stream.tell()
            levels = second.get(DEFINITION_BYTES, 0) + second.get(REPETITION_BYTES, 0)
            stop = stream.seek(start + header[COMPRESSED_SIZE])
            is_compressed = second.get(IS_COMPRESSED, True) and start + levels < stop
            codec = chunk.compression if is_compressed else "UNCOMPRESSED"
            yield Page(chunk.path_in_schema, codec, start + levels, stop, header[SIZE] - levels)


def survey(file: bytes, words: list[str]) -> list[tuple[Page, bytes, int]]:
    """Returns each page, the SHA-256 of its decoded bytes, and how often the words are in those."""
    pages, matcher, found = list(pages_of(file)), Matcher(words), {}
    for codec in sorted({page.codec for page in pages}):
        if codec not in DECOMPRESSORS:
            raise ValueError(f"a column has the codec {codec}. Fix: use one of {[*DECOMPRESSORS]}")
        batch = [page for page in pages if page.codec == codec]
        data = np.frombuffer(b"".join(file[page.start : page.stop] for page in batch), np.uint8)
        offsets = np.cumsum([0, *(page.stop - page.start for page in batch)])
        sizes = np.array([page.size for page in batch])
        decoded, starts = DECOMPRESSORS[codec](vyre.asarray(data), sizes, offsets=offsets)
        digests = ops.hash.sha256(decoded, offsets=starts).numpy()
        matches = matcher.find(decoded, offsets=starts)
        counts = np.diff(np.searchsorted(matches[:, 1], np.cumsum([0, *sizes])))
        for page, digest, count in zip(batch, digests, counts, strict=True):
            found[page] = (page, digest.tobytes(), int(count))
    return [found[page] for page in pages]


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    for page, digest, count in survey(Path(sys.argv[1]).read_bytes(), sys.argv[2:]):
        print(f"{digest.hex()} {page.column} {page.codec} {page.size} bytes, {count} matches")
