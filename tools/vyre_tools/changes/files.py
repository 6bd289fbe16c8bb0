"""Finds the specs and answer keys that differ from a commit's: staged, unstaged or untracked."""

import json
import os
from collections.abc import Collection
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import tomli

from vyre.errors import VyreError
from vyre.spec.documents.text import decode_text, is_meant_as_toml, read_text
from vyre_conform.library import Library
from vyre_tools import git
from vyre_tools.loader import FILE_NAME
from vyre_tools.loader.domains import FOLDER

Kind = Literal["op", "domain", "helper", "reference", "rule", "golden", "other"]
Table = dict[str, Any]

_UNREADABLE = "(not valid TOML)"


@dataclass(frozen=True)
class Change:
    """One file that differs. `commit` has its earlier text, and is None if the file is new."""

    root: Path
    path: Path
    kind: Kind
    commit: str | None

    @property
    def name(self) -> str:
        """Its path from the folder that holds the specs."""
        return self.path.relative_to(self.root).as_posix()

    @property
    def status(self) -> str:
        """One of "added", "removed" and "changed"."""
        return "added" if not self.commit else "changed" if self.path.is_file() else "removed"

    @cached_property
    def before(self) -> Table:
        """The earlier contents of a TOML file, which are empty if it is new."""
        if not self.commit:
            return {}
        return _parsed(
            self.path, git.run(self.root, "cat-file", "blob", f"{self.commit}:./{self.name}")
        )

    @cached_property
    def after(self) -> Table:
        """The contents of a TOML file, which are empty if it is gone."""
        return read_table(self.path)

    @cached_property
    def keys(self) -> list[str]:
        """The top-level keys of a TOML file whose values differ."""
        before, after = self.before, self.after
        return [
            key for key in after | before if text_of(before.get(key)) != text_of(after.get(key))
        ]

    @property
    def is_cosmetic(self) -> bool:
        """Whether it is a TOML file in which only comments and spacing differ."""
        compared = self.status == "changed" and is_meant_as_toml(self.path)
        return compared and not self.keys and _UNREADABLE not in self.after


@dataclass(frozen=True)
class Comparison:
    """The changes to a folder of specs and its answer keys. `commit` is None if there is none."""

    specs: Path
    library: Library
    commit: str | None
    changes: list[Change]


def compare(specs: Path, library: Library, base: str, also: Collection[Path] = ()) -> Comparison:
    """Compares the working tree with the last commit that HEAD and `base` have in common.

    Where nothing has been committed, every file is new. So is each file of `also` that does not
    differ. Raises VyreError if there is no such folder or no such commit.
    """
    if not specs.is_dir():
        raise VyreError(f"{specs} is not a folder", "pass the folder of specs as --specs")
    specs = specs.resolve()
    root, folders = specs.parent, {specs, *astuple(library)}
    commit: str | None = None
    earlier: set[Path] = set()
    if base == "HEAD" and not git.has_commits(root):
        differing = {path for folder in folders for path in folder.rglob("*")}
    else:
        commit = git.run(root, "merge-base", git.commit_of(root, base), "HEAD").decode().strip()
        within = ("--", *(f":(literal){folder.relative_to(root)}" for folder in folders))
        listings = (
            ("ls-tree", "-rz", "--name-only", commit),
            ("diff", "-z", "--name-only", "--relative", "--no-renames", commit),
            # vyre reads the files that git ignores too.
            ("ls-files", "-z", "--others"),
        )
        earlier, modified, untracked = (
            {root / name for name in git.names(root, *each, *within)} for each in listings
        )
        differing = modified | untracked
    found = (
        Change(root, path, kind, commit if path in earlier and path in differing else None)
        for path in sorted({*differing, *(path.parent.resolve() / path.name for path in also)})
        if (kind := _kind(path, specs, library)) and (path in earlier or path.is_file())
    )
    return Comparison(specs, library, commit, [each for each in found if not each.is_cosmetic])


def _kind(path: Path, specs: Path, library: Library) -> Kind | None:
    """Returns what a file is, or None if it is no concern of an op's."""
    if path.name.startswith(".") or path.name.endswith("~") or "__pycache__" in path.parts:
        return None
    if path.is_relative_to(specs) and is_meant_as_toml(path):
        by_folder: dict[Path, Kind] = {specs / FOLDER: "domain", specs / "helpers": "helper"}
        return "op" if path.name.casefold() == FILE_NAME else by_folder.get(path.parent, "other")
    if path.is_relative_to(library.rules) and is_meant_as_toml(path):
        return "rule"
    if path.is_relative_to(library.references) and path.suffix != ".md":
        return "reference"
    if path.is_relative_to(library.goldens):
        return "golden"
    return "other" if path.is_relative_to(specs.parent) and path.suffix == ".wgsl" else None


def read_table(path: Path) -> Table:
    """Returns the contents of a TOML file in the working tree, which are empty if it is absent."""
    return _parsed(path) if os.path.lexists(path) else {}


def _parsed(path: Path, data: bytes | None = None) -> Table:
    """A file that cannot be parsed gets one key that says so. The checks report its faults."""
    try:
        return tomli.loads(read_text(path) if data is None else decode_text(data, path))
    except (VyreError, ValueError, RecursionError):
        return {_UNREADABLE: True}


def text_of(value: object) -> str:
    """Returns a TOML value as text to compare, in which NaN equals itself and 0.0 is not -0.0."""
    return json.dumps(value, default=str, ensure_ascii=False)
