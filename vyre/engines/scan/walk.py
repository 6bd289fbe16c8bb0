"""The files below some paths, with an account of all that is left out."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vyre.engines.scan.account import Account, system_error
from vyre.engines.scan.exclusions import Exclusions, relative_name

STDIN = "-"


class File(NamedTuple):
    """A file to scan."""

    path: str
    relative: str
    """The path as exclusions see it."""


def walk(
    roots: Sequence[str], ignored: Exclusions, follow: bool, account: Account
) -> Iterator[File]:
    """Files in order of their names. A link or a special file is read only if it is named."""
    return (file for root in roots for file in _below(root, ignored, follow, account))


def _below(root: str, ignored: Exclusions, follow: bool, account: Account) -> Iterator[File]:
    if root == STDIN or not os.path.isdir(root):  # noqa: PTH112
        if root != STDIN and ignored.has_named(root):
            account.skipped["excluded path"] += 1
        else:
            yield File(root, relative_name(root))
        return
    account.folders.append(root)
    # Each with its path from the root, and for a folder, the folders that it is in.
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
            account.fail(path, system_error(error))
            continue
        if (identity := (status.st_dev, status.st_ino)) in above:
            account.skipped["looping link"] += 1
            continue
        for entry in reversed(entries):
            try:
                folder = entry.is_dir(follow_symlinks=follow)
                name = relative + entry.name
                if reason := _reason_to_skip(
                    entry, folder, follow, ignored.has(name, folder=folder)
                ):
                    account.skipped[reason] += 1
                else:
                    pending.append((entry.path, name + "/", above | {identity} if folder else None))
            except OSError as error:
                account.fail(entry.path, system_error(error))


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
