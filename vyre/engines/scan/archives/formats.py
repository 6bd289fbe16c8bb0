"""Recognising archives and compressed files by their contents."""

import re
from collections.abc import Iterator

from vyre.engines.scan.archives import compressed
from vyre.engines.scan.archives.limits import UNPACK_IT, Budget, Unreadable, damaged
from vyre.engines.scan.archives.members import Member, Wanted
from vyre.engines.scan.archives.tars import is_tar, tar_members
from vyre.engines.scan.archives.zips import zip_members
from vyre.engines.scan.contents import Contents, find

_HEAD_BYTES = 1024
_ISO_OFFSET, _ISO_MAGIC = 32_769, b"CD001\x01"
_BINARY = re.compile(rb"[\x01-\x06\x0e-\x1a\x1c-\x1f]|\0[^\0]")
"""Bytes that text does not contain, even with colour codes or zero padding."""
_UNSUPPORTED = {
    "a 7z archive": rb"7z\xbc\xaf\x27\x1c",
    "a RAR archive": rb"Rar!\x1a\x07",
    "a Cabinet archive": rb"MSCF\0\0\0\0",
    "a cpio archive": rb"07070[127][0-9A-Fa-f]{70}",
    "a Debian package": rb"!<arch>\ndebian-binary",
    "an RPM package": rb"\xed\xab\xee\xdb",
    "an LHA archive": rb"..-lh[0-7d]-.{13}[\0-\x03]",
    "a xar archive": rb"xar!\0",
    "a SquashFS image": rb"hsqs.{24}[\x01-\x04]\0",
    "a WIM image": rb"MSWIM\0\0\0",
    "a git pack": rb"PACK\0\0\0[\x02\x03]",
    "a git bundle": rb"# v[23] git bundle\n",
    "a compress (.Z) file": rb"\x1f\x9d[\x89-\x90]",
    "an lzip file": rb"LZIP\x01",
    "an lzop file": rb"\x89LZO\0",
    "a Snappy file": rb"\xff\x06\0\0sNaPpY",
}
_UNSUPPORTED_SIGNATURE = re.compile(b"(%s)" % b")|(".join(_UNSUPPORTED.values()), re.DOTALL)


def members(data: Contents, budget: Budget, wanted: Wanted) -> Iterator[Member]:
    """Yields the files in an archive or a compressed file, and nothing for a plain file.

    Archives may follow one another. Raises `Unreadable` if some of the data cannot be opened.
    """
    at = 0
    while at < len(data):
        head = data[at : at + _HEAD_BYTES]
        if is_tar(head):
            end = yield from tar_members(data, at, budget, wanted)
        elif compressed.signature_at(data, at) and _is_binary(data, at):
            end = yield from compressed.compressed_members(data, at, budget)
        elif (kind := _unsupported(data, at)) and _is_binary(data, at):
            raise Unreadable(f"it is {kind}, which vyre cannot open", UNPACK_IT)
        elif zip_end := (yield from zip_members(data, at, budget, wanted)):
            end = zip_end
        elif at == 0 or not _is_binary(data, at):
            return
        else:
            # Text after an archive is scanned as it is, but this may be a damaged part of one.
            raise damaged(f"the archive is damaged, or followed by unknown data, at offset {at:,}")
        at = find(data, compressed.NOT_PADDING, max(end, at + 1), len(data))


def _unsupported(data: Contents, start: int) -> str | None:
    if data[start + _ISO_OFFSET : start + _ISO_OFFSET + len(_ISO_MAGIC)] == _ISO_MAGIC:
        return "an ISO image"
    found = _UNSUPPORTED_SIGNATURE.match(data[start : start + _HEAD_BYTES])
    return [*_UNSUPPORTED][found.lastindex - 1] if found and found.lastindex else None


def _is_binary(data: Contents, start: int) -> bool:
    return find(data, _BINARY, start, len(data)) < len(data)
