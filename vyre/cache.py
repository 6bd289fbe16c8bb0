"""Results kept on disk by a hash of all that they depend on. Losing them costs only time."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_CHECKSUM_BYTES = 32


def remembered(kind: str, key: bytes, compute: Callable[[], bytes]) -> bytes:
    """What `compute` gives, or gave for this key. A damaged entry is computed again."""
    name = hashlib.sha256(key).hexdigest()
    with suppress(OSError, RuntimeError):
        kept = (_folder(kind) / name).read_bytes()
        if kept[:_CHECKSUM_BYTES] == _checksum(name, value := kept[_CHECKSUM_BYTES:]):
            return value
    value = compute()
    with suppress(OSError, RuntimeError):
        _folder(kind).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_folder(kind)) as drafts:
            Path(drafts, name).write_bytes(_checksum(name, value) + value)
            Path(drafts, name).replace(_folder(kind) / name)
    return value


def _folder(kind: str) -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vyre" / kind


def _checksum(name: str, value: bytes) -> bytes:
    return hashlib.sha256(name.encode() + value).digest()
