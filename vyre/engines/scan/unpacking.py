"""Unpacks a file into the documents to scan: the file itself, and everything packed in it."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from vyre.engines.rules.filters import Place
from vyre.engines.scan.archives import limits
from vyre.engines.scan.archives.formats import members
from vyre.engines.scan.archives.limits import Budget, Unreadable
from vyre.engines.scan.contents import Contents
from vyre.engines.scan.exclusions import Exclusions
from vyre.engines.scan.transcoding import Transcoded, transcoded
from vyre.engines.scan.walk import STDIN
from vyre.errors import VyreError

SEPARATOR = "!"
MAX_NAME = 4096
"""A member's name is cut to this many characters."""


class Coverage:
    """The ranges of an archive that hold some of its members, added in rising order."""

    def __init__(self) -> None:
        self._members: list[Sequence[int]] = []

    def add(self, ranges: Sequence[int]) -> None:
        """Adds one member's ranges."""
        if ranges and not (self._members and self._members[-1] is ranges):
            self._members.append(ranges)

    def __contains__(self, offset: int) -> bool:
        after = bisect_right(self._members, offset, key=lambda ranges: ranges[0])
        return after > 0 and bisect_right(self._members[after - 1], offset) % 2 == 1


@dataclass(eq=False, slots=True)
class Document:
    """A file, a member of an archive, or the contents of a compressed file."""

    file: str
    contents: Contents | None
    """None if nothing could be read."""
    problems: list[VyreError] = field(default_factory=list)
    names: tuple[str, ...] = ()
    """The names of the members that lead from the file to here."""
    parent: "Document | None" = None
    ranges: Sequence[int] = ()
    """Where the parent keeps these contents."""
    label: str = ""
    """What a report prints before the path."""
    text: Transcoded | None = None
    packed: Coverage = field(default_factory=Coverage)
    """The members that could be read."""
    excluded: Coverage = field(default_factory=Coverage)
    matched: dict[tuple[int, int], Coverage] = field(default_factory=dict)
    """For each rule and pattern, the members in which it has been reported."""

    @property
    def member(self) -> str:
        """What follows the file's path in a report, such as `!inner.zip!a.txt`."""
        return "".join(SEPARATOR + name for name in self.names)

    @property
    def place(self) -> Place:
        """The paths that gitleaks' rules and allowlists are tried on."""
        return Place.of("" if self.file == STDIN else self.file, self.names)

    @property
    def stored(self) -> "Document":
        """The file or member that has this path, before it was decompressed."""
        return self.parent.stored if self.parent and self.parent.names == self.names else self

    def following(self, count: int) -> bytes:
        """Returns the bytes that follow these contents in the parent."""
        if not (self.parent and self.parent.contents and self.ranges):
            return b""
        return self.parent.contents[self.ranges[-1] : self.ranges[-1] + count]


@dataclass
class Unpacker:
    """Unpacks one file. `relative` is its path as `exclusions` match it."""

    relative: str
    exclusions: Exclusions
    skipped: Counter[str]
    budget: Budget

    def documents(self, document: Document, depth: int = 0) -> Iterator[Document]:
        """Yields everything that is packed in a document, and then the document itself."""
        if document.contents is not None:
            try:
                yield from self._packed(document, document.contents, depth)
                document.text = transcoded(document.contents)
            except Unreadable as error:
                document.problems.append(VyreError(error.problem, error.fix))
            except OSError as error:
                fix = "check the file, and the free space in TMPDIR"
                document.problems.append(VyreError(error.strerror or str(error), fix))
        yield document

    def _packed(self, archive: Document, contents: Contents, depth: int) -> Iterator[Document]:
        def wanted(name: str) -> bool:
            return not self.exclusions.has_member(self.relative, (*archive.names, _tidy(name)))

        for name, ranges, inner, problem in members(contents, self.budget, wanted):
            if inner is None and problem is None:
                self.skipped["excluded path"] += 1
                archive.excluded.add(ranges)
                continue
            if depth == limits.MAX_DEPTH:
                raise Unreadable(f"it is nested over {depth} archives deep", limits.UNPACK_IT)
            names = archive.names if name is None else (*archive.names, _tidy(name))
            problems: list[VyreError] = [problem] if problem else []
            member = Document(archive.file, inner, problems, names, archive, ranges, archive.label)
            archive.packed.add(() if problem else ranges)
            yield from self.documents(member, depth + 1)


def _tidy(name: str) -> str:
    return re.sub(r"^(?:\./)+", "", name[:MAX_NAME])
