"""The files below some paths, with an account of all that is left out."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from vyre.engines._files.exclusions import Exclusions

STDIN = "-"


@dataclass
class Account:
    """What a scan did. Each failure is also told at once, and makes the scan incomplete."""

    tell: Callable[[str], object]
    files: int = 0
    nbytes: int = 0
    findings: int = 0
    known: int = 0
    unshared: int = 0
    """The files that a cluster's workers could not see."""
    skipped: Counter[str] = field(default_factory=Counter)
    failures: list[tuple[str, str]] = field(default_factory=list)

    def fail(self, path: str, problem: str) -> None:
        """Records a path that could not be scanned."""
        self.failures.append((path, problem))
        self.tell(f"{path}: {problem}. Fix: check the path and its permissions, or exclude it.")

    def summary(self) -> str:
        """One line."""
        searched = f"{_some(self.files, 'file')}, {_some(self.nbytes, 'byte')}"
        parts = [f"{_some(self.findings, 'finding')} in {searched}"]
        parts += [f"{self.known:,} known from the baseline"] * bool(self.known)
        parts += [f"skipped {_some(count, what)}" for what, count in sorted(self.skipped.items())]
        unseen = f"scanned here, unseen by the workers: {_some(self.unshared, 'file')}"
        parts += [unseen] * bool(self.unshared)
        parts += [f"INCOMPLETE: {_some(len(self.failures), 'path')} failed"] * bool(self.failures)
        return "; ".join(parts)


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def walk(
    roots: Sequence[str], excluded: Sequence[str], follow: bool, account: Account
) -> Iterator[str]:
    """Files in order of their names. A link or a special file is read only if it is named."""
    ignored = Exclusions(excluded)
    return (path for root in roots for path in _below(root, ignored, follow, account))


def _below(root: str, ignored: Exclusions, follow: bool, account: Account) -> Iterator[str]:
    if root == STDIN or not os.path.isdir(root):  # noqa: PTH112
        if root != STDIN and ignored.has_named(root):
            account.skipped["excluded path"] += 1
        else:
            yield root
        return
    # Each with its path from the root, and for a folder, the folders that it is in.
    pending: list[tuple[str, str, frozenset[object] | None]] = [(root, "", frozenset())]
    while pending:
        path, relative, above = pending.pop()
        if above is None:
            yield path
            continue
        try:
            with os.scandir(path) as listing:
                entries, status = sorted(listing, key=lambda entry: entry.name), os.stat(path)  # noqa: PTH116
        except OSError as error:
            account.fail(path, error.strerror or str(error))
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
                account.fail(entry.path, error.strerror or str(error))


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
