"""Reads files in batches. Small files are packed together, and a large one is read in windows."""

import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from threading import Thread
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vyre.engines.regex.text import FILE_WINDOW, Positions
from vyre.engines.scan.archives.limits import Budget
from vyre.engines.scan.contents import CHUNK_BYTES, Contents, LargeFile, SharedFile, gathered
from vyre.engines.scan.exclusions import Exclusions
from vyre.engines.scan.statistics import Statistics, system_error
from vyre.engines.scan.unpacking import Document, Unpacker
from vyre.engines.scan.walk import STDIN, File

_DOCUMENT_BYTES = 512
"""The approximate memory that a document takes, not counting its contents."""


class Records(NamedTuple):
    """The contents of some of a batch's documents, both separately and joined for one search."""

    numbers: list[int]
    parts: list[Contents]
    data: NDArray[np.uint8] | LargeFile
    offsets: Positions


class Batch(NamedTuple):
    """Documents, with their bytes and with the UTF-8 of those that are UTF-16 or UTF-32."""

    documents: list[Document]
    raw: Records
    texts: Records


def documents(
    files: Iterable[File],
    folder: str,
    reports: Sequence[os.stat_result],
    exclusions: Exclusions,
    stats: Statistics,
) -> Iterator[Document]:
    """Yields the documents of each file, skipping the scan's `reports`. Paths start at `folder`."""
    for path, relative, read, label in files:
        try:
            whole = path if path == STDIN else os.path.join(folder, path)  # noqa: PTH118
            contents = _supplied(whole, read, reports) if read else _contents(whole, reports)
        except OSError as error:
            yield Document(path, None, [system_error(error)], label=label)
            continue
        if contents is None:
            stats.skipped["report"] += 1
            continue
        unpacker = Unpacker(relative, exclusions, stats.skipped, Budget(len(contents)))
        yield from unpacker.documents(Document(path, contents, label=label))


def batches(documents: Iterable[Document], most_files: int) -> Iterator[Batch]:
    """Yields the documents in order. A thread reads the next batch while this one is scanned."""
    packed = _packed(documents, most_files)
    coming = _read_ahead(packed)
    while batch := coming.result():
        coming = _read_ahead(packed)
        yield batch


def _read_ahead(packed: Iterator[Batch]) -> Future[Batch | None]:
    """Reads in a daemon thread. Ctrl-C would wait for an executor's thread on a silent pipe."""
    coming: Future[Batch | None] = Future()

    def read() -> None:
        try:
            coming.set_result(next(packed, None))
        except BaseException as error:
            coming.set_exception(error)

    Thread(target=read, name="vyre-read", daemon=True).start()
    return coming


def _packed(documents: Iterable[Document], most_files: int) -> Iterator[Batch]:
    held, size = list[Document](), 0
    for document in documents:
        own = _DOCUMENT_BYTES + len(document.member) + len(document.contents or b"")
        own += len(document.text.contents) if document.text else 0
        if held and (size + own > FILE_WINDOW or len(held) == most_files):
            yield _batch(held)
            held, size = [], 0
        held.append(document)
        if (size := size + own) > FILE_WINDOW:
            yield _batch(held)
            held, size = [], 0
    if held:
        yield _batch(held)


def _batch(held: list[Document]) -> Batch:
    raw = {k: each.contents for k, each in enumerate(held) if each.contents is not None}
    texts = {k: each.text.contents for k, each in enumerate(held) if each.text}
    return Batch(held, _records(raw), _records(texts))


def _records(numbered: dict[int, Contents]) -> Records:
    parts = [*numbered.values()]
    offsets = np.cumsum([0, *map(len, parts)])
    if len(parts) == 1 and isinstance(parts[0], LargeFile):
        return Records([*numbered], parts, parts[0], offsets)
    data = np.frombuffer(b"".join(part[:] for part in parts), np.uint8)
    return Records([*numbered], parts, data, offsets)


def _supplied(
    path: str, read: Callable[[], Iterator[bytes]], reports: Sequence[os.stat_result]
) -> Contents | None:
    """Returns what `read` yields, or None if the path is that of a report."""
    with suppress(OSError):
        if any(os.path.samestat(os.lstat(path), each) for each in reports):
            return None
    return gathered(read())


def _contents(path: str, reports: Sequence[os.stat_result]) -> Contents | None:
    """Returns a file's contents, or None for a report. A large pipe goes to a temporary file."""
    if path == STDIN and sys.stdin is None:
        raise OSError("standard input is closed")
    with open(sys.stdin.fileno() if path == STDIN else path, "rb", closefd=path != STDIN) as file:
        status = os.fstat(file.fileno())
        regular = stat.S_ISREG(status.st_mode) and path != STDIN
        if regular and any(os.path.samestat(status, each) for each in reports):
            return None
        if regular and status.st_size > FILE_WINDOW:
            return LargeFile(SharedFile(file.fileno()), status.st_size)
        return file.read() if regular else gathered(iter(partial(file.read, CHUNK_BYTES), b""))
