"""Files as batches: small ones packed together, and a large one read a window at a time."""

import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from threading import Thread
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vyre.engines._files.walk import STDIN, Account
from vyre.engines._text import FILE_WINDOW, Positions


class LargeFile:
    """An open file as a source of bytes. It owns the file."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self._size = file, os.fstat(file.fileno()).st_size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice, /) -> bytes:
        start, stop, _ = part.indices(self._size)
        self.file.seek(start)
        if len(data := self.file.read(stop - start)) < stop - start:
            raise OSError("it shrank while it was read")
        return data

    def __array__(self) -> NDArray[np.uint8]:
        return np.memmap(self.file, np.uint8, "r", shape=self._size)


class Batch(NamedTuple):
    """Files as records."""

    paths: list[str]
    data: NDArray[np.uint8] | LargeFile
    offsets: Positions


def batches(
    paths: Iterable[str],
    most_files: int,
    reports: Sequence[os.stat_result],
    account: Account,
    folder: str,
) -> Iterator[Batch]:
    """The files in order, other than the scan's own `reports`. A path starts from `folder`.

    A thread reads the next batch while the caller scans this one.
    """
    packed = _packed(paths, most_files, reports, account, folder)
    coming = _read_ahead(packed)
    while batch := coming.result():
        coming = _read_ahead(packed)
        yield batch
        if isinstance(batch.data, LargeFile):
            batch.data.file.close()


def _read_ahead(packed: Iterator[Batch]) -> Future[Batch | None]:
    """In no executor's thread, which Ctrl-C would wait for while a pipe stays silent."""
    coming: Future[Batch | None] = Future()

    def read() -> None:
        try:
            coming.set_result(next(packed, None))
        except BaseException as error:
            coming.set_exception(error)

    Thread(target=read, name="vyre-read", daemon=True).start()
    return coming


def _packed(
    paths: Iterable[str],
    most_files: int,
    reports: Sequence[os.stat_result],
    account: Account,
    folder: str,
) -> Iterator[Batch]:
    names, parts, size = list[str](), list[bytes](), 0
    for path in paths:
        try:
            contents = _contents(path if path == STDIN else os.path.join(folder, path), reports)  # noqa: PTH118
        except OSError as error:
            account.fail(path, error.strerror or str(error))
            continue
        if contents is None:
            account.skipped["report"] += 1
            continue
        if names and (size + len(contents) > FILE_WINDOW or len(names) == most_files):
            yield _batch(names, parts)
            names, parts, size = [], [], 0
        if isinstance(contents, LargeFile):
            yield Batch([path], contents, np.array([0, len(contents)]))
        else:
            names.append(path)
            parts.append(contents)
            size += len(contents)
    if names:
        yield _batch(names, parts)


def _batch(names: list[str], parts: list[bytes]) -> Batch:
    return Batch(names, np.frombuffer(b"".join(parts), np.uint8), np.cumsum([0, *map(len, parts)]))


def _contents(path: str, reports: Sequence[os.stat_result]) -> bytes | LargeFile | None:
    """What cannot be read twice, as a pipe cannot, goes to a temporary file if it is large."""
    if path == STDIN and sys.stdin is None:
        raise OSError("standard input is closed")
    with open(sys.stdin.fileno() if path == STDIN else path, "rb", closefd=path != STDIN) as file:
        status = os.fstat(file.fileno())
        regular = stat.S_ISREG(status.st_mode) and path != STDIN
        if regular and any(os.path.samestat(status, each) for each in reports):
            return None
        if regular and status.st_size > FILE_WINDOW:
            return LargeFile(os.fdopen(os.dup(file.fileno()), "rb"))
        data = file.read() if regular else file.read(FILE_WINDOW + 1)
        if len(data) <= FILE_WINDOW:
            return data
        spool = tempfile.TemporaryFile()  # noqa: SIM115
        spool.write(data)
        shutil.copyfileobj(file, spool)
        spool.flush()
        return LargeFile(spool)
