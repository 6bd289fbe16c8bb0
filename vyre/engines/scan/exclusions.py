"""The lines of a .gitignore, as git reads them."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any


class Exclusions:
    """Of the lines that match a path, the last decides."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = []
        for line in reversed(lines):
            text = re.sub(r"(?<!\\) +$", "", line).removeprefix("!")
            if (pattern := text.removesuffix("/")) and not line.startswith("#"):
                rooted = pattern.removeprefix("/") if "/" in pattern else f"**/{pattern}"
                folders_only, excludes = text.endswith("/"), not line.startswith("!")
                self._lines.append((_matcher(rooted), folders_only, excludes, "!" in pattern))

    def has(self, relative: str, *, folder: bool, reported: str | None = None) -> bool:
        """Whether an entry is excluded, given that the folder which holds it is not.

        `reported` is a member's path as a report spells it, which a line with a `!` may match.
        """
        for matcher, folders_only, excludes, names_member in self._lines:
            if (folder or not folders_only) and (
                matcher.match(relative) or (names_member and reported and matcher.match(reported))
            ):
                return excludes
        return False

    def has_named(self, file: str) -> bool:
        """Whether a named file is excluded. Only folders below the current one count."""
        path = PurePath(relative_name(file))
        folders = (self.has(each.as_posix(), folder=True) for each in path.parents[:-1])
        return any(folders) or self.has(path.as_posix(), folder=False)

    def has_member(self, archive: str, names: Sequence[str]) -> bool:
        """Whether a member is excluded, were each archive that leads to it a folder."""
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
    """Returns a named file's path from the current folder, or its name if it is not below that."""
    path = PurePath(file)
    return path.name if path.is_absolute() or ".." in path.parts else path.as_posix()


def _matcher(pattern: str) -> Any:
    from wcmatch import glob

    return glob.compile(pattern, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX | glob.CASE)
