"""Reading files with a size limit, and writing them atomically."""

import os
import shutil
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from vyre.errors import Fault, Location, Rejected, VyreError
from vyre.interrupts import uninterrupted

Contents = bytes | memoryview | Callable[[BinaryIO], object]
"""The bytes of a file, or a function that writes them."""
_ENDING = (signal.SIGTERM, signal.SIGINT)


def unreadable(path: Path, problem: str, fix: str, line: int = 1) -> Rejected:
    """Returns the error for a file that cannot be read or decoded."""
    return Rejected([Fault("unreadable", problem, fix, Location(str(path), line))])


def read(path: Path, limit: int, fix: str) -> bytes:
    """Returns a file's or a pipe's bytes. Raises Rejected, with `fix`, if it has over `limit`."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError) as error:
        problem = f"the file cannot be read: {getattr(error, 'strerror', error)}"
        raise unreadable(path, problem, "check its path") from None
    if len(data) > limit:
        raise unreadable(path, f"the file is over {limit >> 20} MiB", fix)
    return data


def destination(path: Path) -> Path:
    """Resolves the path of a user's output. Raises, before any work, if it is not writable."""
    if is_stream(path):
        return path
    real = Path(os.path.realpath(path))
    changed = (real.parent, real) if real.exists() else (real.parent,)
    if real.is_dir() or not real.parent.is_dir() or not all(os.access(x, os.W_OK) for x in changed):
        raise VyreError(f"{path} cannot be written", "name a file and a folder that you may change")
    return real


def is_private(status: os.stat_result, access: int = 0o077) -> bool:
    """Returns whether this user owns a file, and it has none of the permission bits in `access`.

    Windows has no such bits, and keeps the folders of a user's profile private itself.
    """
    return os.name != "posix" or (status.st_uid == os.geteuid() and not status.st_mode & access)


def write(
    files: Mapping[Path, Contents],
    *,
    signals: Iterable[signal.Signals] = _ENDING,
    private: bool = False,
) -> None:
    """Replaces all of the files or, after a full disk or any other failure, none of them.

    Each is written to a temporary file in the same folder and then renamed, so no reader sees a
    partial file. The `signals` are deferred until that is done. Only their owner can read `private`
    files.
    """
    drafts = {
        path: path.with_name(f".vyre-{os.urandom(8).hex()}.tmp")
        for path in files
        if not is_stream(path)
    }
    for path in (path for path in files if path not in drafts):
        _fill(path, "ab", files[path], path)
    with ExitStack() as stack:
        for manager in (*map(uninterrupted, signals), _staging(drafts)):
            stack.enter_context(manager)
        for path, draft in drafts.items():
            _fill(draft, "xb", files[path], path, private)
        for path, draft in drafts.items():
            draft.replace(path)


@contextmanager
def _staging(drafts: Mapping[Path, Path]) -> Iterator[None]:
    """Creates the drafts' folders. After a failure, removes those folders and the drafts."""
    missing = {parent for path in drafts for parent in path.parents if not parent.exists()}
    try:
        for folder in sorted(missing):
            folder.mkdir(exist_ok=True)
        yield
    except BaseException:
        removals = [each.unlink for each in drafts.values()]
        for remove in removals + [each.rmdir for each in sorted(missing, reverse=True)]:
            with suppress(OSError):
                remove()
        raise


def _fill(target: Path, mode: str, contents: Contents, path: Path, private: bool = False) -> None:
    try:
        with target.open(mode) as file:
            if private:
                target.chmod(0o600)
            elif target != path and path.exists():
                shutil.copymode(path, target)
            if callable(contents):
                contents(file)  # type: ignore[arg-type]
            else:
                file.write(contents)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


def is_stream(path: Path) -> bool:
    """Returns whether a path is a pipe, a device or a descriptor, which cannot be replaced."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        return True
    return path.parent in (Path("/dev"), Path("/dev/fd")) or path.match("/proc/*/fd/*")
