"""Finds the position of each key and value in a TOML text, which tomli does not report."""

import re
from collections import Counter

import tomli

Path = tuple[str | int, ...]

_STRING = (
    r'"""(?:[^"\\]|\\[\s\S]|"(?!""))*+"{3,5}'
    r"|'''(?:[^']|'(?!''))*+'{3,5}"
    r'|"(?:[^"\\]|\\.)*+"'
    r"|'[^']*'"
)
_BLANK = re.compile(r"(?:[\s,]|#[^\n]*)*+")
_KEY_PART = re.compile(rf"[ \t]*({_STRING}|[\w-]+)[ \t]*(\.?)")
_SCALAR = re.compile(rf"{_STRING}|[^,\]}}#\n]+")
_CHARACTER = re.compile(r"\\(?:\s+|u....|U........|x..|.)|[\s\S]")


class Positions:
    """An index of a text that tomli has accepted."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._keys: dict[Path, int] = {(): 0}
        self._values: dict[Path, int] = {}
        self._at = 0
        self._document()

    def of(self, path: Path) -> tuple[int, int]:
        """Returns the line and column of a key, or else of the nearest table that encloses it."""
        while path not in self._keys:
            path = path[:-1]
        return self._line_and_column(self._keys[path])

    def inside(self, path: Path, line: int, column: int) -> tuple[int, int]:
        """Converts a line and column inside a string's value to a line and column of the file."""
        at = self._values.get(path)
        if at is None or self._text[at] not in "'\"":
            return self.of(path)
        quote = self._text[at]
        if self._text.startswith(quote * 3, at):
            at += 3 + self._text.startswith("\n", at + 3)
        else:
            at += 1
        here = (1, 1)
        while here < (line, column) and (found := _CHARACTER.match(self._text, at)):
            raw = found[0] if quote == '"' else found[0][0]
            if raw in ("\n", "\\n"):
                here = (here[0] + 1, 1)
            elif raw.rstrip() != "\\" or quote == "'":
                here = (here[0], here[1] + 1)
            at += len(raw)
        return self._line_and_column(at)

    def _line_and_column(self, at: int) -> tuple[int, int]:
        return self._text.count("\n", 0, at) + 1, at - self._text.rfind("\n", 0, at)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        found = pattern.match(self._text, self._at)
        assert found, "tomli accepted the text"
        self._at = found.end()
        return found

    def _next(self) -> str:
        self._take(_BLANK)
        return self._text[self._at : self._at + 1]

    def _document(self) -> None:
        table: Path = ()
        entries: Counter[Path] = Counter()
        while character := self._next():
            if character != "[":
                self._pair(table)
                continue
            start, brackets = self._at, 1 + self._text.startswith("[[", self._at)
            self._at += brackets
            *parents, last = self._key()
            table = ()
            for part in parents:
                table += (part,)
                self._keys.setdefault(table, start)
                table += (entries[table] - 1,) if table in entries else ()
            table += (last,)
            self._keys.setdefault(table, start)
            if brackets == 2:
                entries[table] += 1
                table += (entries[table] - 1,)
            self._keys[table] = start
            self._at += brackets

    def _key(self) -> list[str]:
        parts, more = [], "."
        while more:
            part, more = self._take(_KEY_PART).groups()
            parts.append(tomli.loads(f"key = {part}")["key"] if part[0] in "'\"" else part)
        return parts

    def _pair(self, table: Path) -> None:
        start = self._at
        for part in self._key():
            table += (part,)
            self._keys.setdefault(table, start)
        self._at += len("=")
        self._value(table)

    def _value(self, path: Path) -> None:
        opening = self._next()
        self._values[path] = self._at
        self._keys.setdefault(path, self._at)
        if opening not in "[{":
            self._take(_SCALAR)
            return
        self._at += 1
        index = 0
        while self._next() not in "]}":
            if opening == "[":
                self._value((*path, index))
                index += 1
            else:
                self._pair(path)
        self._at += 1
