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
                self._lines.append((_matcher(rooted), text.endswith("/"), not line.startswith("!")))

    def has(self, relative: str, *, folder: bool) -> bool:
        """Whether an entry of a folder that is not itself excluded is."""
        for matcher, folders_only, excludes in self._lines:
            if (folder or not folders_only) and matcher.match(relative):
                return excludes
        return False

    def has_named(self, file: str) -> bool:
        """The same for a file that was named. Only folders below the current one count."""
        path = PurePath(file)
        path = PurePath(path.name) if path.is_absolute() or ".." in path.parts else path
        folders = (self.has(each.as_posix(), folder=True) for each in path.parents[:-1])
        return any(folders) or self.has(path.as_posix(), folder=False)


def _matcher(pattern: str) -> Any:
    from wcmatch import glob

    return glob.compile(pattern, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX | glob.CASE)
