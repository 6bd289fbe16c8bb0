"""Tar archives."""

import tarfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager

from vyre.engines.scan.archives.limits import Budget, damaged
from vyre.engines.scan.archives.members import IndexReader, Member, Wanted, salvaged
from vyre.engines.scan.contents import CHUNK_BYTES, Contents, part

_MAGICS = (b"ustar\x0000", b"ustar  \0")


def is_tar(head: bytes) -> bool:
    """Returns whether the bytes start with a tar header. The oldest format has only a checksum."""
    if head.startswith(_MAGICS, 257):
        return True
    if b"\0" not in head[: tarfile.BLOCKSIZE]:
        return False
    try:
        tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return False
    return True


def tar_members(
    data: Contents, start: int, budget: Budget, wanted: Wanted
) -> Generator[Member, None, int]:
    """Yields the files of the archive at `start`, and returns where its last entry ends."""
    with _parsing(), tarfile.TarFile(fileobj=IndexReader(data, start), encoding="utf-8") as archive:
        while entry := archive.next():
            # The library would keep every entry, and would loop on a negative size.
            archive.members.clear()  # type: ignore[attr-defined]
            budget.add_members()
            if entry.size < 0 or archive.offset < entry.offset_data:
                raise tarfile.ReadError("negative size")
            if not entry.isreg():
                continue
            first = entry.offset_data
            stored = (first, archive.offset if entry.issparse() else first + entry.size)
            if not wanted(entry.name):
                yield Member(entry.name, stored)
            elif entry.issparse():
                budget.add_bytes(archive.offset - first, 0)
                yield Member(entry.name, stored, *salvaged(_sparse(archive, entry, budget)))
            else:
                yield Member(entry.name, stored, part(data, *stored))
        return archive.offset


def _sparse(archive: tarfile.TarFile, entry: tarfile.TarInfo, budget: Budget) -> Iterator[bytes]:
    with _parsing():
        file = archive.extractfile(entry)
        while file and (piece := file.read(CHUNK_BYTES)):
            budget.add_bytes(0, len(piece))
            yield piece


@contextmanager
def _parsing() -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError) as error:
        # Another message could quote the archive's bytes, which --redact must not print.
        reason = f" ({error})" if isinstance(error, tarfile.TarError) else ""
        raise damaged(f"the tar archive is damaged{reason}") from None
