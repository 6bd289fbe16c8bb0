"""The files of `vyre scan --staged` and `--commits`, read from git and not from the working tree.

Their paths start at the top of the repository.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from vyre.engines.scan.exclusions import Exclusions
from vyre.engines.scan.findings import Finding
from vyre.engines.scan.statistics import Statistics
from vyre.engines.scan.walk import STDIN, File
from vyre.errors import VyreError
from vyre_tools import git

_Entries = dict[str, tuple[str, str]]
"""The mode and the blob of each path."""

_SKIPPED_MODES = {"120000": "symbolic link", "160000": "submodule"}
_DELETED = "000000"
_COMMIT_DIGITS = 12


def staged(paths: Sequence[str], ignored: Exclusions, stats: Statistics) -> Iterator[File]:
    """Yields the files that the next commit adds or changes, and all that git has under `paths`."""
    git.run(Path(), "rev-parse", "--git-dir")  # Outside a repository, `git diff` prints its usage.
    yield from _files(_changed("diff", "--cached") | _under(paths), "", ignored, stats)


def committed(commits: str, ignored: Exclusions, stats: Statistics) -> Iterator[File]:
    """Yields the files that each commit of a range adds or changes, from the oldest commit on."""
    if git.is_shallow(Path()):
        fix = "run `git fetch --unshallow`, or check out with `fetch-depth: 0`"
        raise VyreError("this clone is shallow, so it may lack some of the commits", fix)
    order = ("--reverse", "--topo-order", "--end-of-options")
    alone = ("-1", "--root", "--format=", "--no-show-signature", "--diff-merges=first-parent")
    for commit in git.run(Path(), "rev-list", *order, commits, "--").decode().split():
        entries = _changed("log", *alone, commit)
        yield from _files(entries, f"{commit[:_COMMIT_DIGITS]}:", ignored, stats)


def first_appearances(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Yields each finding only for the first commit that has it."""
    first: dict[str, str] = {}
    return (each for each in findings if first.setdefault(each.fingerprint, each.path) == each.path)


def _files(entries: _Entries, label: str, ignored: Exclusions, stats: Statistics) -> Iterator[File]:
    for name, (mode, blob) in sorted(entries.items()):
        if ignored.has_named(name):
            stats.skipped["excluded path"] += 1
        elif mode in _SKIPPED_MODES:
            stats.skipped[_SKIPPED_MODES[mode]] += 1
        elif mode != _DELETED:
            yield File(f"./{name}" if name == STDIN else name, name, partial(git.blob, blob), label)


def _changed(*command: str) -> _Entries:
    """Returns the new side of the differences that a git command lists."""
    options = ("--raw", "-z", "--no-abbrev", "--no-renames", "--no-relative", "--")
    fields = os.fsdecode(git.run(Path(), *command, *options)).split("\0")
    return {
        name: (mode, blob)
        for about, name in zip(fields[:-1:2], fields[1::2], strict=True)
        for _, mode, _, blob, _ in [about.split()]
    }


def _under(paths: Sequence[str]) -> _Entries:
    """Returns the files of the index under some paths, which must each have one."""
    if not paths:
        return {}
    options = ("-z", "--stage", "--full-name", "--error-unmatch", "--")
    try:
        listed = git.names(Path(), "ls-files", *options, *(f":(literal){each}" for each in paths))
    except VyreError as error:
        raise VyreError(error.problem, "run `git add` first, or leave out --staged") from None
    return {
        name: (mode, blob)
        for about, _, name in (line.partition("\t") for line in listed)
        for mode, blob, _ in [about.split()]
    }
