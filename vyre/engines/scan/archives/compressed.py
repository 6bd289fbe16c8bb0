"""Compressed files: consecutive gzip, zlib, bzip2, xz, zstd or LZ4 frames that hold one file."""

import re
import zlib
from collections.abc import Generator, Iterator

from vyre.engines.scan.archives import codecs, lz4_frames
from vyre.engines.scan.archives.codecs import Expansion
from vyre.engines.scan.archives.limits import Budget, damaged
from vyre.engines.scan.archives.members import Member, salvaged
from vyre.engines.scan.contents import Contents, find

_SIGNATURE = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)"
    rb"|(?P<zlib>x[\x01^\x9c\xda])"
    rb"|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))"
    rb"|(?P<xz>\xfd7zXZ\0)"
    # The older .lzma has no magic number. This is the header that its encoders write.
    # The size of the dictionary is 2 or 3 times a power of two.
    rb"|(?P<lzma>\]\0\0(?:[\x01-\x04\x06\x08\x0c\x10\x18 0@`\x80\xc0]\0"
    rb"|\x80\x01|\0[\x01-\x04\x06\x08\x0c])"
    rb"(?:\xff{8}|(?!\0{5}).{5}\0{3})\0)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd)"
    rb"|(?P<lz4>\x04\x22\x4d\x18)"
    rb"|(?P<legacy_lz4>\x02\x21\x4c\x18)"
    rb"|(?P<skippable>[\x50-\x5f]\x2a\x4d\x18)",
    re.DOTALL,
)
NOT_PADDING = re.compile(rb"[^\0]")

_CODECS = {
    "zlib": codecs.ZLIB,
    "bzip2": codecs.BZIP2,
    "xz": codecs.XZ,
    "lzma": codecs.XZ,
    "zstd": codecs.ZSTD,
}
_SIGNATURE_BYTES = 16
_TRIAL_BYTES = 1024
_GZIP_EXTRA, _GZIP_NAME, _GZIP_COMMENT = 4, 8, 16
_ZERO = re.compile(rb"\0")


def signature_at(data: Contents, start: int) -> re.Match[bytes] | None:
    """Returns the signature of the frame that starts here, if one does. Its group is the format."""
    found = _SIGNATURE.match(data[start : start + _SIGNATURE_BYTES])
    if found and found.lastgroup == "zlib":
        # Two bytes occur by chance, so what follows them must decompress too.
        try:
            zlib.decompressobj().decompress(data[start : start + _TRIAL_BYTES])
        except zlib.error:
            return None
    return found


def compressed_members(data: Contents, start: int, budget: Budget) -> Generator[Member, None, int]:
    """Yields the joined contents of the frames at `start`, and returns where those end."""
    expansion = Expansion(data, start, len(data), budget)
    contents, problem = salvaged(_frames(expansion))
    yield Member(None, expansion.ranges, contents, problem)
    return len(data) if problem else expansion.at


def _frames(expansion: Expansion) -> Iterator[bytes]:
    data = expansion.data
    while found := signature_at(data, expansion.at):
        expansion.budget.add_members()
        match found.lastgroup:
            case "gzip":
                yield from expansion.frame(codecs.GZIP, _gzip_header_bytes(expansion))
            case "lz4":
                yield from lz4_frames.frame(expansion)
            case "legacy_lz4":
                yield from lz4_frames.legacy_frame(expansion)
            case "skippable":
                expansion.at += 8 + expansion.number(expansion.at + 4, 4)
                if expansion.at > len(data):
                    raise damaged("a skippable frame ends early")
            case name:
                yield from expansion.frame(_CODECS[str(name)], found.end())
        expansion.at = find(data, NOT_PADDING, expansion.at, len(data))


def _gzip_header_bytes(expansion: Expansion) -> int:
    data, start = expansion.data, expansion.at
    flags, at = expansion.number(start + 3, 1), start + 10
    if flags & _GZIP_EXTRA:
        at += 2 + expansion.number(at, 2)
    for field in (_GZIP_NAME, _GZIP_COMMENT):
        if flags & field:
            at = find(data, _ZERO, at, len(data)) + 1
    return at - start
