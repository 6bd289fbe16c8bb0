"""Results kept on disk by a hash of all that they depend on. Losing them costs only time."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from vyre import files

MAX_BYTES = 1 << 30
"""Of one kind. Past that, the entries that were used longest ago are removed."""
_CHECKSUM_BYTES = 32


def remembered(kind: str, key: bytes, compute: Callable[[], bytes]) -> bytes:
    """What `compute` gives, or gave for this key. A damaged entry is computed again."""
    name = hashlib.sha256(key).hexdigest()
    with suppress(OSError, RuntimeError):
        kept = (_folder(kind) / name).read_bytes()
        if kept[:_CHECKSUM_BYTES] == _checksum(name, value := kept[_CHECKSUM_BYTES:]):
            with suppress(OSError):
                os.utime(_folder(kind) / name)
            return value
    value = compute()
    if _CHECKSUM_BYTES + len(value) > MAX_BYTES:
        return value
    with suppress(OSError, RuntimeError):
        files.write({_folder(kind) / name: _checksum(name, value) + value}, signals=())
        # Listing the folder is slow, so one entry in 16 does it, and every large one.
        if name.startswith("0") or len(value) > MAX_BYTES >> 10:
            _trim(_folder(kind))
    return value


def _trim(folder: Path) -> None:
    entries, kept = [(path.stat(), path) for path in folder.iterdir() if path.is_file()], 0
    for status, path in sorted(entries, key=lambda each: -each[0].st_mtime_ns):
        if (kept := kept + status.st_size) > MAX_BYTES:
            path.unlink(missing_ok=True)


def _folder(kind: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vyre" / kind


def _checksum(name: str, value: bytes) -> bytes:
    return hashlib.sha256(name.encode() + value).digest()
