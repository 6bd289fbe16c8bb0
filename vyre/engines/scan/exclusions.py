"""Excluding paths with the patterns of a .gitignore, as git interprets them."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any


class Exclusions:
    """A list of .gitignore lines. The last line that matches a path decides whether it is
    excluded.
    """

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = []
        for line in reversed(lines):
            text = re.sub(r"(?<!\\) +$", "", line).removeprefix("!")
            if (pattern := text.removesuffix("/")) and not line.startswith("#"):
                rooted = pattern.removeprefix("/") if "/" in pattern else f"**/{pattern}"
                folders_only, excludes = text.endswith("/"), not line.startswith("!")
                self._lines.append((_matcher(rooted), folders_only, excludes, "!" in pattern))

    def has(self, relative: str, *, folder: bool, reported: str | None = None) -> bool:
        """Returns whether a path is excluded, assuming that its parent folder is not.

        `reported` is an archive member's path as a report prints it, which a line that contains `!`
        may match.
        """
        for matcher, folders_only, excludes, names_member in self._lines:
            if (folder or not folders_only) and (
                matcher.match(relative) or (names_member and reported and matcher.match(reported))
            ):
                return excludes
        return False

    def has_named(self, file: str) -> bool:
        """Returns whether a file that the user named is excluded.

        Only its folders below the current folder are tested.
        """
        path = PurePath(relative_name(file))
        folders = (self.has(each.as_posix(), folder=True) for each in path.parents[:-1])
        return any(folders) or self.has(path.as_posix(), folder=False)

    def has_member(self, archive: str, names: Sequence[str]) -> bool:
        """Returns whether a member is excluded, treating each enclosing archive as a folder."""
        if not self._lines:
            return False
        outer, parts = [archive, *names[:-1]], [part for part in names[-1].split("/") if part]
        return any(
            self.has(
                "/".join([*outer, *parts[:count]]),
                folder=count < len(parts),
                reported="!".join([*outer, "/".join(parts[:count])]),
            )
            for count in range(1, len(parts) + 1)
        )


def relative_name(file: str) -> str:
    """Returns a file's path relative to the current folder, or just its name if it is outside."""
    path = PurePath(file)
    return path.name if path.is_absolute() or ".." in path.parts else path.as_posix()


def _matcher(pattern: str) -> Any:
    from wcmatch import glob

    return glob.compile(pattern, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX | glob.CASE)
