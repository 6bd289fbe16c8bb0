"""The gzip format of RFC 1952, and BGZF, whose members state their own length."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO

import numpy as np

from vyre import ops
from vyre.calls.host_values import Operand
from vyre.errors import DataError
from vyre.formats._frames import MAX_SIZE, Reader, fastest

_MAGIC = b"\x1f\x8b"
_GZIP_FRAMING = 16 + zlib.MAX_WBITS
_BGZF_START = _MAGIC + b"\x08\x04"
_BGZF_FIELD = b"\x06\x00BC\x02\x00"
"""The length of the extra field, and the name and length of its one subfield."""
_BGZF_FIELD_AT, _BGZF_HEADER, _TRAILER = 10, 18, 8
_BGZF_MAX_SIZE = 1 << 16
_FIRST_PIECE, _LARGEST_PIECE = 1 << 10, 1 << 18


@dataclass(frozen=True, slots=True)
class _Member:
    """Where a member of BGZF lies in the file, and the size that its trailer states."""

    start: int
    stop: int
    size: int


def gzip(data: Operand, max_size: int = MAX_SIZE) -> bytes:
    """Returns the decompressed contents of the `.gz` file in `data`, with all checksums verified.

    The contents of several members are joined, and zeros after the last one are ignored. Members of
    BGZF are decompressed together, by an op. Any other member is one stream whose end is not known
    in advance, which the host's zlib reads fastest. Raises `OverMaxSize` as soon as the contents
    would take more than `max_size` bytes, and `DataError` for a damaged file.
    """
    reader, contents = Reader(data, "gzip", max_size), BytesIO()
    while True:
        if members := list(_bgzf_members(reader)):
            reader.check_total(contents.tell() + sum(member.size for member in members))
            contents.write(_decompress_together(reader, members))
        else:
            _decompress_member(reader, contents)
        rest = reader.data[reader.at :]
        if rest[:1] != _MAGIC[:1] and not np.frombuffer(rest, np.uint8).any():
            return contents.getvalue()


def _bgzf_members(reader: Reader) -> Iterator[_Member]:
    """Takes members for as long as they have the header of BGZF and fit in the file."""
    while (header := reader.data[reader.at :][:_BGZF_HEADER])[:4] == _BGZF_START:
        start, length = reader.at, int.from_bytes(header[-2:], "little") + 1
        fits = _BGZF_HEADER + _TRAILER <= length <= len(reader.data) - start
        size = int.from_bytes(reader.data[start:][:length][-4:], "little")
        if header[_BGZF_FIELD_AT:-2] != _BGZF_FIELD or not fits or size > _BGZF_MAX_SIZE:
            return
        reader.at += length
        yield _Member(start, reader.at, size)


def _decompress_together(reader: Reader, members: list[_Member]) -> bytes:
    first, sizes = members[0].start, np.array([member.size for member in members])
    streams = np.frombuffer(reader.data[first : members[-1].stop], np.uint8)
    offsets = np.array([first, *(member.stop for member in members)]) - first
    try:
        with fastest(sizes):
            contents: bytes = ops.compression.deflate(streams, sizes, "gzip", offsets=offsets)[0]
    except DataError as error:
        at = members[error.record or 0].start
        raise reader.damaged("has a damaged member", at) from error
    return contents


def _decompress_member(reader: Reader, contents: BytesIO) -> None:
    """Appends the next member's contents, a bounded piece at a time."""
    start, decoder = reader.at, zlib.decompressobj(_GZIP_FRAMING)
    if not _MAGIC.startswith(reader.data[start : start + 2]):
        problem = f"there is no gzip member at offset {start}"
        fix = "pass a .gz file with nothing after it; ops.compression.deflate takes other streams"
        raise DataError(problem, fix, start)
    # zlib copies the input that it leaves, so a short member should be given little.
    length = _FIRST_PIECE
    while not decoder.eof:
        given = reader.data[reader.at : reader.at + length]
        room = min(reader.max_size - contents.tell() + 1, 4 * _LARGEST_PIECE)
        try:
            made = decoder.decompress(given, room)
        except zlib.error as error:
            cause = str(error).rpartition(": ")[2]
            raise reader.damaged(f"has a damaged member ({cause})", start) from error
        if not (given or made):
            raise reader.damaged("ends early", reader.at)
        reader.check_total(contents.tell() + len(made))
        contents.write(made)
        reader.at += len(given) - len(decoder.unused_data or decoder.unconsumed_tail)
        length = min(2 * length, _LARGEST_PIECE)
