"""Walks the folders of a scan, and counts everything that is skipped."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from vyre.engines.scan.exclusions import Exclusions, relative_name
from vyre.engines.scan.statistics import Statistics, system_error

STDIN = "-"


class File(NamedTuple):
    """A file to scan."""

    path: str
    relative: str
    """The path that exclusions are matched against."""
    read: Callable[[], Iterator[bytes]] | None = None
    """Yields its contents in pieces, if those are not the ones at its path."""
    label: str = ""
    """What a report prints before the path, such as a commit."""


def walk(
    roots: Sequence[str], ignored: Exclusions, follow: bool, stats: Statistics
) -> Iterator[File]:
    """Yields files in order of their names. Special files, and unfollowed links, only if named."""
    return (file for root in roots for file in _below(root, ignored, follow, stats))


def _below(root: str, ignored: Exclusions, follow: bool, stats: Statistics) -> Iterator[File]:
    if root == STDIN or not os.path.isdir(root):  # noqa: PTH112
        if root != STDIN and ignored.has_named(root):
            stats.skipped["excluded path"] += 1
        else:
            yield File(root, relative_name(root))
        return
    stats.folders.append(root)
    # Each entry has a path, its path from the root and, for a folder, the ids of its ancestors.
    pending: list[tuple[str, str, frozenset[object] | None]] = [(root, "", frozenset())]
    while pending:
        path, relative, above = pending.pop()
        if above is None:
            yield File(path, relative.removesuffix("/"))
            continue
        try:
            with os.scandir(path) as listing:
                entries, status = sorted(listing, key=lambda entry: entry.name), os.stat(path)  # noqa: PTH116
        except OSError as error:
            stats.fail(path, system_error(error))
            continue
        if (identity := (status.st_dev, status.st_ino)) in above:
            stats.skipped["looping link"] += 1
            continue
        for entry in reversed(entries):
            try:
                folder = entry.is_dir(follow_symlinks=follow)
                name = relative + entry.name
                if reason := _reason_to_skip(
                    entry, folder, follow, ignored.has(name, folder=folder)
                ):
                    stats.skipped[reason] += 1
                else:
                    pending.append((entry.path, name + "/", above | {identity} if folder else None))
            except OSError as error:
                stats.fail(entry.path, system_error(error))


def _reason_to_skip(
    entry: os.DirEntry[str], folder: bool, follow: bool, ignored: bool
) -> str | None:
    if ignored:
        return "excluded path"
    if entry.is_symlink() and not follow:
        return "symbolic link"
    if folder:
        return ".git folder" if entry.name == ".git" else None
    if entry.is_symlink():
        entry.stat()  # Raises for a broken link.
    return None if entry.is_file() else "special file"
