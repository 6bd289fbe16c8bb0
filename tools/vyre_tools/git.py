"""The git commands that the pre-commit hooks need."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from vyre.errors import VyreError


def run(folder: Path, *args: str) -> bytes:
    """Runs a git command in a folder, and returns its output."""
    done = subprocess.run(["git", *args], cwd=folder, capture_output=True, check=False)
    if done.returncode:
        problem = f"git {args[0]} says: {done.stderr.decode(errors='replace').strip()}"
        fix = "run this in a repository, and fetch the commit if the clone is shallow"
        raise VyreError(problem, fix)
    return done.stdout


def has_commits(folder: Path) -> bool:
    """Returns whether the folder is in a repository that has at least one commit."""
    inside = any((each / ".git").exists() for each in (folder, *folder.parents))
    return inside and bool(run(folder, "rev-list", "-1", "--ignore-missing", "HEAD"))


def is_shallow(folder: Path) -> bool:
    """Returns whether the repository is a shallow clone."""
    return run(folder, "rev-parse", "--is-shallow-repository").strip() == b"true"


def unstaged(paths: Iterable[Path]) -> list[str]:
    """Returns the files below the paths that are untracked or have unstaged changes."""
    options = ("-z", "--modified", "--others", "--exclude-standard", "--exclude=__pycache__")
    listed = run(Path(), "ls-files", *options, "--", *map(str, paths))
    return sorted({*map(os.fsdecode, listed.split(b"\0"))} - {""})
