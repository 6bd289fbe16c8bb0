"""The files of `vyre scan --staged`, read from git's index and not from the working tree."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from vyre.engines.scan.exclusions import Exclusions
from vyre.engines.scan.statistics import Statistics
from vyre.engines.scan.walk import STDIN, File
from vyre.errors import VyreError
from vyre_tools import git

_SKIPPED_MODES = {"120000": "symbolic link", "160000": "submodule"}
_NO_FILE = "000000"


def staged_files(paths: Sequence[str], ignored: Exclusions, stats: Statistics) -> Iterator[File]:
    """Yields the files that the next commit adds or changes, and all that git has under `paths`.

    Their paths start at the top of the repository.
    """
    for name, (mode, blob) in sorted((_changed() | _under(paths)).items()):
        if ignored.has_named(name):
            stats.skipped["excluded path"] += 1
        elif mode in _SKIPPED_MODES:
            stats.skipped[_SKIPPED_MODES[mode]] += 1
        elif mode != _NO_FILE:
            yield File(f"./{name}" if name == STDIN else name, name, partial(git.blob, blob))


def _changed() -> dict[str, tuple[str, str]]:
    """Returns the mode and the blob of each file that differs from the last commit."""
    git.run(Path(), "rev-parse", "--git-dir")  # Outside a repository, `git diff` prints its usage.
    options = ("--cached", "--raw", "-z", "--no-abbrev", "--no-renames", "--no-relative")
    fields = os.fsdecode(git.run(Path(), "diff", *options)).split("\0")
    return {
        name: (mode, blob)
        for about, name in zip(fields[:-1:2], fields[1::2], strict=True)
        for _, mode, _, blob, _ in [about.split()]
    }


def _under(paths: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Returns the same for each file of the index under some paths, which must each have one."""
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
