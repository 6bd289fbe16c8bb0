"""LZ4 frames, a block at a time, because the library decompresses only whole frames."""

from collections.abc import Iterator

from xxhash import xxh32

from vyre.engines.scan.archives.codecs import Expansion
from vyre.engines.scan.archives.limits import UNPACK_IT, Unreadable, damaged

_MAGIC_BYTES = 4
_INDEPENDENT, _BLOCK_CHECKSUMS, _HAS_SIZE, _HAS_CHECKSUM, _HAS_DICTIONARY = 0x20, 0x10, 8, 4, 1
_STORED = 1 << 31
_HISTORY_BYTES = 64 << 10
_MAX_BLOCK_BYTES, _LEGACY_BLOCK_BYTES = 4 << 20, 8 << 20
_LINKED_HEADER = bytes.fromhex("04224d18 40 70 df")
"""Starts a frame of the largest blocks, which may refer to earlier ones, with no checksums."""
_END_MARK = bytes(4)


def frame(expansion: Expansion) -> Iterator[bytes]:
    """Yields the contents of the next frame. Raises `Unreadable` after the last good block."""
    _begin(expansion)
    flags, _ = header = _take(expansion, 2)
    size_field = _take(expansion, 8 * bool(flags & _HAS_SIZE))
    header += size_field + _take(expansion, 4 * bool(flags & _HAS_DICTIONARY))
    _require(_number(expansion, 1) == xxh32(header).intdigest() >> 8 & 0xFF)
    history, digest, size = b"", xxh32(), 0
    while word := _number(expansion, 4):
        _require(word & ~_STORED <= _MAX_BLOCK_BYTES)
        block = _take(expansion, word & ~_STORED)
        piece = block if word & _STORED else _decompressed(block, history, flags)
        yield expansion.counted(piece)
        if flags & _BLOCK_CHECKSUMS:
            _require(_number(expansion, 4) == xxh32(block).intdigest())
        digest.update(piece)
        size += len(piece)
        if not flags & _INDEPENDENT:
            history = (history + piece[-_HISTORY_BYTES:])[-_HISTORY_BYTES:]
    _require(int.from_bytes(size_field, "little") in (0, size))
    if flags & _HAS_CHECKSUM:
        _require(_number(expansion, 4) == digest.intdigest())


def legacy_frame(expansion: Expansion) -> Iterator[bytes]:
    """Does the same for `lz4 -l`. Its frames have no end mark, so an impossible length ends one."""
    import cramjam

    _begin(expansion)
    output = bytearray(_LEGACY_BLOCK_BYTES)
    while 0 < expansion.number(expansion.at, 4) <= 2 * _LEGACY_BLOCK_BYTES:
        expansion.budget.add_members()
        block = _take(expansion, _number(expansion, 4))
        try:
            size = cramjam.lz4.decompress_block_into(block, output, len(output))
        except cramjam.DecompressionError:
            raise damaged("the LZ4 data are damaged") from None
        yield expansion.counted(bytes(output[:size]))


def _decompressed(block: bytes, history: bytes, flags: int) -> bytes:
    """Decompresses a block as a frame of its own, after a stored block that holds its history."""
    import cramjam

    stored = (len(history) | _STORED).to_bytes(4, "little") + history if history else b""
    whole = b"".join([_LINKED_HEADER, stored, len(block).to_bytes(4, "little"), block, _END_MARK])
    try:
        return bytes(memoryview(cramjam.lz4.decompress(whole))[len(history) :])
    except cramjam.DecompressionError:
        if flags & _HAS_DICTIONARY:
            raise Unreadable("the LZ4 data need a dictionary", UNPACK_IT) from None
        raise damaged("the LZ4 data are damaged") from None


def _begin(expansion: Expansion) -> None:
    expansion.at += _MAGIC_BYTES
    expansion.ranges.extend([expansion.at] * 2)


def _take(expansion: Expansion, count: int) -> bytes:
    start, expansion.at = expansion.at, expansion.at + count
    if expansion.at > expansion.stop:
        raise damaged("the LZ4 data end early")
    return expansion.data[start : expansion.at]


def _number(expansion: Expansion, size: int) -> int:
    return int.from_bytes(_take(expansion, size), "little")


def _require(holds: bool) -> None:
    if not holds:
        raise damaged("the LZ4 data are damaged")
