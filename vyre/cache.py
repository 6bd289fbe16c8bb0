"""A disk cache, keyed by a hash of everything that a result depends on. It is safe to delete.

The cache is private to its user: entries may reveal what was searched for, and some are code.
"""

import hashlib
import os
import pickle
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from vyre import files

T = TypeVar("T")

MAX_BYTES = 1 << 30
"""The limit for each kind of entry. Past it, the least recently used entries are removed."""
_CHECKSUM_BYTES = 32
_ENTRY_NAME = re.compile("[0-9a-f]{64}")
_SOURCE_SUFFIXES = (".py", ".kernel", ".j2")
_OTHERS_WRITE = stat.S_IWGRP | stat.S_IWOTH


def remembered(kind: str, key: bytes, compute: Callable[[], bytes]) -> bytes:
    """Returns the cached result for a key, calling `compute` if the entry is missing or damaged."""
    if (value := load(kind, key)) is None:
        store(kind, key, value := compute())
    return value


def remembered_object(kind: str, key: bytes, compute: Callable[[], T]) -> T:
    """The same as `remembered`, for anything that can be pickled."""
    if (kept := load(kind, key)) is not None:
        found: T = pickle.loads(kept)
        return found
    store(kind, key, pickle.dumps(value := compute()))
    return value


def load(kind: str, key: bytes) -> bytes | None:
    """Returns the entry for a key, or None if it is missing or damaged."""
    name = hashlib.sha256(key).hexdigest()
    if (folder := _private_folder(kind)) is None:
        return None
    with suppress(OSError), (folder / name).open("rb") as file:
        kept = file.read() if files.is_private(os.fstat(file.fileno())) else b""
        if kept[:_CHECKSUM_BYTES] == _checksum(name, value := kept[_CHECKSUM_BYTES:]):
            with suppress(OSError):
                os.utime(folder / name)
            return value
    return None


def store(kind: str, key: bytes, value: bytes) -> None:
    """Writes or replaces the entry for a key, if there is room for it."""
    name = hashlib.sha256(key).hexdigest()
    if (folder := _private_folder(kind)) is None or _CHECKSUM_BYTES + len(value) > MAX_BYTES:
        return
    with suppress(OSError):
        files.write({folder / name: _checksum(name, value) + value}, signals=(), private=True)
        # Listing the folder is slow, so it is trimmed for one entry in 16 and for every large one.
        if name.startswith("0") or len(value) > MAX_BYTES >> 10:
            _trim(folder)


@cache
def source_digest(*folders: Path) -> bytes:
    """Returns a hash of the Python, kernel and template files below the folders."""
    paths = (path for folder in folders for path in sorted(folder.rglob("*")))
    texts = (path.read_bytes() for path in paths if path.suffix in _SOURCE_SUFFIXES)
    return hashlib.sha256(b"\0".join(texts)).digest()


def make_private() -> None:
    """Removes other users' access to an existing cache."""
    with suppress(OSError, RuntimeError):
        _secure(_root())


def _private_folder(kind: str) -> Path | None:
    """Returns the folder for one kind of entry, or None if it cannot be made private."""
    with suppress(OSError, RuntimeError):
        for folder in (_root(), _root() / kind):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not _secure(folder):
                return None
        return folder
    return None


def _secure(folder: Path, exposed: bool = False) -> bool:
    """Makes a folder private, and returns whether it now is.

    Entries that another user could have written are removed. All of them could have been if a
    folder above is `exposed` to such writes.
    """
    status = folder.stat()
    if not (files.is_private(folder.lstat(), 0) and files.is_private(status, 0)):
        return False
    if files.is_private(status) and not exposed:
        return True
    exposed = exposed or not files.is_private(status, _OTHERS_WRITE)
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            if stat.S_ISDIR((own := path.lstat()).st_mode):
                _secure(path, exposed)
            elif not _ENTRY_NAME.fullmatch(path.name):
                continue
            elif exposed or path.is_symlink() or not files.is_private(own, _OTHERS_WRITE):
                path.unlink()
            else:
                path.chmod(0o600)
    folder.chmod(0o700)
    return files.is_private(folder.stat())


def _trim(folder: Path) -> None:
    entries, kept = [(path.stat(), path) for path in folder.iterdir() if path.is_file()], 0
    for status, path in sorted(entries, key=lambda each: -each[0].st_mtime_ns):
        if (kept := kept + status.st_size) > MAX_BYTES:
            path.unlink(missing_ok=True)


def _root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vyre"


def _checksum(name: str, value: bytes) -> bytes:
    return hashlib.sha256(name.encode() + value).digest()
