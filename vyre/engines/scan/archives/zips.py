"""Zip archives, which include jar, whl and docx files.

`zipfile` is used only to read the central directory. It would expand a bzip2 or LZMA member without
bound, and would miss the members that the directory does not list, as in a truncated archive.
"""

import re
import struct
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import NamedTuple

from vyre.engines.scan.archives import codecs
from vyre.engines.scan.archives.codecs import Expansion
from vyre.engines.scan.archives.limits import UNPACK_IT, Budget, Unreadable, damaged
from vyre.engines.scan.archives.members import IndexReader, Member, Wanted, salvaged
from vyre.engines.scan.contents import Contents, chunks, find, part

_MAGIC, _SPLIT_MAGIC, _END_MAGIC = b"PK\3\4", b"PK\7\x08", b"PK\5\6"
_END_BYTES = 22
"""The size of the last record. Its last two bytes give the size of a comment that follows."""
_HEADER = struct.Struct("<4s2xHH4xIIIHH")
_PLAUSIBLE_HEADER = re.compile(
    rb"PK\x03\x04[\0-\x3f].{3}[\0-\x63]\0.{16}(?!\0\0).[\0-\x03].{2}[^\0-\x1f]", re.DOTALL
)
"""The magic number alone also occurs in the code of a self-extracting archive."""
_NEXT_RECORD = re.compile(rb"PK(?:\x07\x08|\x03\x04|\x01\x02)")
_ENCRYPTED, _LZMA_END_MARK, _SIZES_FOLLOW, _UTF8_NAME = 1, 2, 8, 0x800
_ZIP64_SIZE = 0xFFFFFFFF
_CODECS = {
    zipfile.ZIP_DEFLATED: codecs.DEFLATE,
    zipfile.ZIP_BZIP2: codecs.BZIP2,
    93: codecs.ZSTD,
    95: codecs.XZ,
}


class _Entry(NamedTuple):
    name: str
    flags: int
    method: int
    start: int
    stop: int | None
    """Where the data end. Like the checksum, it is unknown if only a later record states it."""
    checksum: int | None
    size: int


def zip_members(
    data: Contents, start: int, budget: Budget, wanted: Wanted
) -> Generator[Member, None, int | None]:
    """Yields the files of a zip archive at or after `start`. Returns its end, if there is one."""
    starts_as_zip = data[start : start + 8].startswith((_MAGIC, _SPLIT_MAGIC + _MAGIC))
    tail = data[max(len(data) - _END_BYTES - 0xFFFF, start) :]
    if not starts_as_zip and _END_MAGIC not in tail:
        return None
    listed, problem = _directory(data, start)
    if not (starts_as_zip or listed):
        return None
    budget.add_members(len(listed))
    at = start
    for info in listed:
        at = yield from _unlisted(data, at, info.header_offset, budget, wanted)
        budget.add_members(0)
        if info.header_offset >= at and (entry := _entry(data, info.header_offset, info)):
            at = yield from _member(data, entry, budget, wanted)
        elif wanted(name := _name(info.filename, info.flag_bits)):
            misplaced = damaged("its header is missing, or lies inside another member")
            yield Member(name, (), None, misplaced)
    yield from _unlisted(data, at, len(data), budget, wanted)
    if problem:
        raise problem
    if not starts_as_zip:
        # A self-extracting archive is part of a program, which may go on after it.
        return len(data)
    comment = tail.rfind(_END_MAGIC) + _END_BYTES
    return len(data) - len(tail) + comment + int.from_bytes(tail[comment - 2 : comment], "little")


def _directory(data: Contents, start: int) -> tuple[list[zipfile.ZipInfo], Unreadable | None]:
    """Returns the entries in the order of their data, or the error if they cannot be listed."""
    try:
        with zipfile.ZipFile(IndexReader(data)) as archive:
            listed = [info for info in archive.infolist() if not 0 <= info.header_offset < start]
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError, struct.error):
        return [], damaged("the zip archive's directory is missing or damaged")
    return sorted(listed, key=lambda info: info.header_offset), None


def _unlisted(
    data: Contents, at: int, stop: int, budget: Budget, wanted: Wanted
) -> Generator[Member, None, int]:
    """Yields the members in a range that the central directory does not list."""
    stop = min(stop, len(data))
    while (header := find(data, _PLAUSIBLE_HEADER, at, stop)) < stop:
        budget.add_members()
        entry = _entry(data, header, None)
        at = (yield from _member(data, entry, budget, wanted)) if entry else stop
    return at


def _entry(data: Contents, at: int, info: zipfile.ZipInfo | None) -> _Entry | None:
    header = data[at : at + _HEADER.size]
    if len(header) < _HEADER.size or not header.startswith(_MAGIC):
        return None
    _, flags, method, checksum, stored, size, name_bytes, extra_bytes = _HEADER.unpack(header)
    name_start = at + _HEADER.size
    start = name_start + name_bytes + extra_bytes
    if info:
        stop = start + info.compress_size
        flags, method = info.flag_bits, info.compress_type
        name = _name(info.filename, flags)
        return _Entry(name, flags, method, start, stop, info.CRC, info.file_size)
    encoding = "utf-8" if flags & _UTF8_NAME else "cp437"
    spelt = data[name_start : name_start + name_bytes]
    name = _name(spelt.decode(encoding, "surrogateescape"), flags)
    if flags & _SIZES_FOLLOW or stored == _ZIP64_SIZE:
        return _Entry(name, flags, method, start, None, None, size)
    return _Entry(name, flags, method, start, start + stored, checksum, size)


def _name(decoded: str, flags: int) -> str:
    """Decodes a member's name. On Linux and macOS, `zip` may write UTF-8 without setting the
    flag.
    """
    with suppress(UnicodeError):
        return decoded if flags & _UTF8_NAME else decoded.encode("cp437").decode()
    return decoded


def _member(
    data: Contents, entry: _Entry, budget: Budget, wanted: Wanted
) -> Generator[Member, None, int]:
    """Yields the entry's file, unless it is a folder, and returns where its data end."""
    name, start = entry.name, entry.start
    stop = find(data, _NEXT_RECORD, start, len(data)) if entry.stop is None else entry.stop
    if name.endswith("/") and not entry.size:
        return stop
    if not wanted(name):
        yield Member(name, (start, stop))
    elif entry.flags & _ENCRYPTED:
        yield Member(name, (), None, Unreadable("it is encrypted", UNPACK_IT))
    elif entry.method == zipfile.ZIP_STORED or stop == start:
        contents = part(data, start, stop)
        yield Member(name, (start, stop), contents, _checked(contents, entry))
    elif entry.method in _CODECS or entry.method == zipfile.ZIP_LZMA:
        expansion = Expansion(data, start, entry.stop or len(data), budget)
        expanded, problem = salvaged(_pieces(expansion, entry))
        if expanded is not None and not problem:
            problem = _checked(expanded, entry)
        yield Member(name, expansion.ranges, expanded, problem)
        return stop if problem or entry.stop else expansion.at
    else:
        unknown = f"it is compressed with zip method {entry.method}, which vyre cannot read"
        yield Member(name, (), None, Unreadable(unknown, UNPACK_IT))
    return stop


def _pieces(expansion: Expansion, entry: _Entry) -> Iterator[bytes]:
    if entry.method != zipfile.ZIP_LZMA:
        return expansion.frame(_CODECS[entry.method])
    # The data start with a version, a length and five bytes of properties. With the size, those
    # five make the header of an .lzma file.
    properties = expansion.data[entry.start + 4 : entry.start + 9]
    size = b"\xff" * 8 if entry.flags & _LZMA_END_MARK else entry.size.to_bytes(8, "little")
    expansion.at += 9
    return expansion.frame(codecs.XZ._replace(name="LZMA", prefix=properties + size))


def _checked(contents: Contents, entry: _Entry) -> Unreadable | None:
    checksum = 0
    for piece in chunks(contents):
        checksum = zlib.crc32(piece, checksum)
    return None if entry.checksum in (None, checksum) else damaged("it fails its checksum")
