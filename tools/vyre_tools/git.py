"""The git commands that the hooks, a scan of a repository and the comparison with a commit need."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from vyre.errors import VyreError


def run(folder: Path, *args: str) -> bytes:
    """Runs a git command in a folder, and returns its output."""
    done = subprocess.run(
        ["git", *args], cwd=folder, env=_environment(), capture_output=True, check=False
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        problem = f"git {args[0]} " + (f"says: {said}" if said else "finds nothing")
        fix = "run this in a repository, check the commit's name, and fetch it if need be"
        raise VyreError(problem, fix)
    return done.stdout


def blob(id: str) -> Iterator[bytes]:
    """Yields the contents of a blob in pieces. Raises OSError if git cannot read it."""
    with subprocess.Popen(["git", "cat-file", "blob", id], stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield from iter(partial(process.stdout.read, 1 << 20), b"")
    if process.returncode:
        raise OSError("git cannot read its contents")


def _environment() -> dict[str, str]:
    """A hook in a linked worktree gets GIT_DIR, with which git takes any folder for the top."""
    if "GIT_DIR" not in os.environ:
        return dict(os.environ)
    paths = {name: os.environ.get(name, ".") for name in ("GIT_DIR", "GIT_WORK_TREE")}
    return os.environ | {name: str(Path(path).absolute()) for name, path in paths.items()}


def names(folder: Path, *args: str) -> set[str]:
    """Returns the file names that a git command lists. It must be given `-z`."""
    return {*map(os.fsdecode, run(folder, *args).split(b"\0"))} - {""}


def commit_of(folder: Path, name: str) -> str:
    """Returns the hash of the commit that a branch, a tag or any other name stands for."""
    found = run(folder, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    return found.decode().strip()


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
    return sorted(names(Path(), "ls-files", *options, "--", *map(str, paths)))
