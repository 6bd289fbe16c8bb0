"""The filters of gitleaks' rules: secret groups, entropy, paths and allowlists.

They run on the host, with RE2, and see only paths and what the automata have matched.
"""

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

Target = Literal["secret", "match", "line"]

_RE2_MEMORY = 64 << 20
_INVALID_BYTE = re.compile("[\udc80-\udcff]")
_SUBSTITUTE = "\x1a"


class Place(NamedTuple):
    """Where some data comes from, as the paths of rules see it. Data with no path has b""."""

    path: bytes = b""
    enclosing: tuple[bytes, ...] = ()
    """The archives that hold it, and its names within those archives."""

    @classmethod
    def of(cls, file: str, names: Sequence[str] = ()) -> "Place":
        """Returns the place of a file, or of a member of it."""
        file = file and os.path.normpath(file).replace(os.sep, "/")
        nested = ["!".join([file, *names[:count]]) for count in range(len(names) + 1)]
        path, *enclosing = (
            as_utf8(each.encode(errors="surrogateescape"))
            for each in (nested.pop(), *nested, *names)
        )
        return cls(path, tuple(enclosing))


def as_utf8(data: bytes) -> bytes:
    """Replaces each invalid byte by one valid byte. Go's `.` matches both, and RE2's does not."""
    if data.isascii():
        return data
    return _INVALID_BYTE.sub(_SUBSTITUTE, data.decode(errors="surrogateescape")).encode()


def compiled(source: str) -> Any:
    """Returns a regex as RE2 compiles it. Raises ValueError with the reason if it is invalid."""
    import re2

    try:
        return re2.compile(source.encode(), _options())
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace")) from None


def _options() -> Any:
    import re2

    options = re2.Options()
    # RE2's log would print the regex, which may hold a secret.
    options.log_errors, options.max_mem = False, _RE2_MEMORY
    return options


class Regexes:
    """A list of regexes, which are compiled when they are first needed."""

    def __init__(self, sources: Iterable[str] = ()) -> None:
        self._sources = tuple(sources)

    def __reduce__(self) -> tuple[type["Regexes"], tuple[tuple[str, ...]]]:
        return Regexes, (self._sources,)

    def __bool__(self) -> bool:
        return bool(self._sources)

    def find(self, text: bytes) -> bool:
        """Returns whether any of the regexes matches somewhere in a text that is not empty."""
        return bool(text and self._sources and self._set.Match(text))

    @cached_property
    def _set(self) -> Any:
        import re2

        regexes = re2.Set.SearchSet(_options())
        for source in self._sources:
            regexes.Add(source.encode())
        regexes.Compile()
        return regexes


def quoted(text: str) -> str:
    """Returns the regex that matches exactly this text."""
    return "\\Q" + text.replace("\\", "\\E\\\\\\Q") + "\\E"


@dataclass(frozen=True, eq=False)
class Allowlist:
    """Tests that excuse a match: any one of them or, with `needs_all`, all that are given."""

    paths: Regexes
    regexes: Regexes
    stopwords: Regexes
    """Words in lower case, which are looked for in the secret."""
    target: Target = "secret"
    """What the regexes are tried on."""
    needs_all: bool = False

    def excuses_path(self, path: bytes) -> bool:
        """Returns whether a path alone excuses everything in it."""
        return not (self.needs_all and (self.regexes or self.stopwords)) and self.paths.find(path)

    def excuses(
        self, path: bytes, secret: bytes, match: bytes, in_line: Callable[[Regexes], bool]
    ) -> bool:
        """Returns whether a match is excused, given that `excuses_path` is false."""
        results = []
        if self.needs_all and self.paths and not self.paths.find(path):
            return False
        if self.stopwords:
            results.append(self.stopwords.find(secret.decode().lower().encode()))
        if self.regexes and self.target == "line":
            results.append(in_line(self.regexes))
        elif self.regexes:
            results.append(self.regexes.find(match if self.target == "match" else secret))
        return all(results) if self.needs_all and results else any(results)


def is_skipped(shared: Sequence[Allowlist], place: Place) -> bool:
    """Returns whether global allowlists excuse a place, or an archive that holds it."""
    paths = (place.path, *place.enclosing)
    return any(each.excuses_path(path) for each in shared if each.paths for path in paths)


@dataclass(frozen=True, eq=False)
class SecretFilter:
    """Everything that a rule of gitleaks asks of a match of its regex."""

    regex: str
    """Empty if the rule reports files by their paths alone."""
    secret_group: int
    entropy: float
    keywords: tuple[str, ...]
    path: Regexes
    own: tuple[Allowlist, ...]
    shared: tuple[Allowlist, ...]
    """The global allowlists."""
    is_generic: bool
    """Whether another rule's finding of the same secret on the same line replaces this one's."""

    def __reduce__(self) -> tuple[type["SecretFilter"], tuple[object, ...]]:
        return SecretFilter, tuple(getattr(self, name) for name in self.__dataclass_fields__)

    def applies(self, place: Place) -> bool:
        """Returns whether the rule can report anything in this place."""
        if self.path and not self.path.find(place.path):
            return False
        excused = any(each.excuses_path(place.path) for each in self.own)
        return not (excused or is_skipped(self.shared, place))

    def secret(self, match: bytes) -> slice:
        """Returns the secret's part of a match, which must be valid UTF-8."""
        if found := self._compiled.groups and self._compiled.search(match):
            if self.secret_group:
                return slice(*found.span(self.secret_group))
            for group in range(1, self._compiled.groups + 1):
                if found.start(group) < found.end(group):
                    return slice(*found.span(group))
        return slice(None)

    def reports(
        self, path: bytes, secret: bytes, match: bytes, in_line: Callable[[Regexes], bool]
    ) -> bool:
        """Returns whether a secret is random enough, and no allowlist excuses it."""
        if self.entropy and _entropy(secret) <= self.entropy:
            return False
        return not any(a.excuses(path, secret, match, in_line) for a in (*self.shared, *self.own))

    @cached_property
    def _compiled(self) -> Any:
        return compiled(self.regex)


def _entropy(secret: bytes) -> float:
    """Returns the entropy as gitleaks defines it, with a character's share taken of the bytes."""
    shares = [count / len(secret) for count in Counter(secret.decode()).values()]
    return -math.fsum(share * math.log2(share) for share in shares)
