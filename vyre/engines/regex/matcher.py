"""Matcher, which searches for many literals and regexes at once."""

import threading
from collections.abc import Iterable, Sequence

from vyre.array import Array
from vyre.backends.protocol import ResidentBackend
from vyre.calls.host_values import BYTES_LIKE, Operand, flat_bytes
from vyre.engines.regex.case_folding import Folding
from vyre.engines.regex.long_literals import Literals
from vyre.engines.regex.pattern_groups import Pattern, PatternGroup, compile_groups
from vyre.engines.regex.results import Downloader
from vyre.engines.regex.search import Search
from vyre.engines.regex.text import Positions, Text
from vyre.errors import VyreError
from vyre.ir import Type
from vyre.plan.graph import Meta
from vyre.runtime.storage import Storage


class Automata:
    """Compiled patterns. Their tables are uploaded to a backend when it first needs them."""

    def __init__(self, patterns: Sequence[Pattern], *, cached: bool = False) -> None:
        for pattern in patterns:
            if not pattern.text:
                raise VyreError(f"{pattern.name} is empty", "remove it: it would match everywhere")
        self.patterns, self._cached = patterns, cached
        self._folding = Folding(patterns)
        self._literals = Literals(self._folding.patterns)
        self._groups = {
            False: compile_groups(self._folding.patterns, backward=False, cached=cached)
        }
        self._backend: ResidentBackend | None = None
        self._resident: dict[int, tuple[Array, Array]] = {}
        self._lock = threading.Lock()
        self.downloader = Downloader()

    def __getstate__(self) -> tuple[Sequence[Pattern], bool]:
        return self.patterns, self._cached

    def __setstate__(self, state: tuple[Sequence[Pattern], bool]) -> None:
        Automata.__init__(self, state[0], cached=state[1])

    def search(self, text: Text, *, backward: bool = False, every_start: bool = True) -> Search:
        """Returns the search of a text, which yields its matches a range at a time."""
        with self._lock:
            if backward not in self._groups:
                literal = [group for group in self._groups[False] if not len(group.plans)]
                self._groups[True] = literal + compile_groups(
                    self.patterns, backward=True, cached=self._cached
                )
            groups = [
                (group, *self._tables(text.backend, group)) for group in self._groups[backward]
            ]
        return Search(
            text,
            self._literals,
            groups,
            backward=backward,
            folding=self._folding,
            every_start=every_start,
        )

    def _tables(self, backend: ResidentBackend, group: PatternGroup) -> tuple[Array, Array]:
        if self._backend is not backend:
            self._backend, self._resident = backend, {}
        if id(group) not in self._resident:
            search, automata = (
                Array(Meta(Type.U32, table.shape), Storage.of(backend, flat_bytes(table)))
                for table in (group.search, group.automata)
            )
            self._resident[id(group)] = search, automata
        return self._resident[id(group)]


class Matcher:
    """Finds literals and regexes in bytes. Patterns are numbered in order, literals first.

    Regexes have Python's syntax, and `^` and `$` match at each line. A pattern that is a str
    matches UTF-8 text, so its classes, word boundaries and `ignore_case` follow Unicode. A pattern
    that is bytes matches bytes, and follows ASCII. Raises VyreError for a pattern that is empty or
    cannot be compiled.
    """

    def __init__(
        self,
        literals: Iterable[bytes | str] = (),
        regexes: Iterable[bytes | str] = (),
        ignore_case: bool = False,
    ) -> None:
        if ignore_case not in (False, True):
            raise VyreError(f"ignore_case cannot be {ignore_case!r:.80}", "pass True or False")
        given = [
            (text, typed, regex)
            for regex, texts in enumerate((literals, regexes))
            for text, typed in _texts(texts)
        ]
        patterns = [
            Pattern(text, bool(regex), bool(ignore_case), f"pattern {k}", typed=typed)
            for k, (text, typed, regex) in enumerate(given)
        ]
        self._automata = Automata(patterns)

    def __repr__(self) -> str:
        return f"<Matcher of {len(self._automata.patterns):,} patterns>"

    def find(
        self, data: Operand, overlapping: bool = False, *, offsets: Operand | None = None
    ) -> Positions:
        """Returns a row (pattern, start, end) for each match, sorted by start, end and pattern.

        Each pattern has the matches that `re.finditer` gives. With `overlapping`, it has one match
        for each position at which any ends, with the leftmost start. `offsets` divides `data` into
        records, and no match crosses from one into another. Raises VyreError if `data` is not
        bytes, or if the offsets are invalid.
        """
        search = self._automata.search(
            Text.of(data, offsets), backward=bool(overlapping), every_start=False
        )
        return search.whole(self._automata.downloader)


def _texts(patterns: object) -> list[tuple[bytes, bool]]:
    """Returns the bytes of each pattern, and whether it was given as a str."""
    if isinstance(patterns, (str, *BYTES_LIKE)) or not isinstance(patterns, Iterable):
        raise VyreError(f"the patterns are one {type(patterns).__name__}", "pass a list of them")
    texts = []
    for each in patterns:
        if not isinstance(each, (str, *BYTES_LIKE)):
            raise VyreError(f"a pattern is {each!r:.80}", "pass bytes or a str")
        try:
            text = each.encode(errors="surrogateescape") if isinstance(each, str) else bytes(each)
        except UnicodeEncodeError:
            raise VyreError(f"the pattern {each!a:.80} cannot be UTF-8", "pass bytes") from None
        texts.append((text, isinstance(each, str)))
    return texts
