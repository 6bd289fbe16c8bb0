"""Matcher: many literals and regexes at once."""

import threading
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from vyre.array import Array
from vyre.backends.protocol import ResidentBackend
from vyre.calls.host_values import BYTES_LIKE, Operand, flat_bytes
from vyre.engines.regex.banks import Bank, Pattern, compile_banks
from vyre.engines.regex.folding import Folding
from vyre.engines.regex.literals import Literals
from vyre.engines.regex.search import Search, chosen, in_order, joined, unoverlapped
from vyre.engines.regex.text import Positions, Text
from vyre.errors import VyreError
from vyre.ir import Type
from vyre.plan.graph import Meta
from vyre.runtime.storage import Storage


class Automata:
    """Compiled patterns. Their tables go to a backend when they are first needed there."""

    def __init__(self, patterns: Sequence[Pattern], *, cached: bool = False) -> None:
        for pattern in patterns:
            if not pattern.text:
                raise VyreError(f"{pattern.name} is empty", "remove it: it would match everywhere")
        self.patterns, self._cached = patterns, cached
        self._folding = Folding(patterns)
        self._literals = Literals(self._folding.patterns)
        self._banks = {False: compile_banks(self._folding.patterns, backward=False, cached=cached)}
        self._backend: ResidentBackend | None = None
        self._resident: dict[int, tuple[Array, Array]] = {}
        self._lock = threading.Lock()

    def __getstate__(self) -> tuple[Sequence[Pattern], bool]:
        return self.patterns, self._cached

    def __setstate__(self, state: tuple[Sequence[Pattern], bool]) -> None:
        Automata.__init__(self, state[0], cached=state[1])

    def search(self, text: Text, *, backward: bool = False) -> Iterator[Positions]:
        """The rows of each stretch of a text, as `Search` gives them."""
        with self._lock:
            if backward not in self._banks:
                literal = [bank for bank in self._banks[False] if not len(bank.plans)]
                self._banks[True] = literal + compile_banks(
                    self.patterns, backward=True, cached=self._cached
                )
            banks = [(bank, *self._tables(text.backend, bank)) for bank in self._banks[backward]]
        return iter(Search(text, self._literals, banks, backward=backward, folding=self._folding))

    def _tables(self, backend: ResidentBackend, bank: Bank) -> tuple[Array, Array]:
        if self._backend is not backend:
            self._backend, self._resident = backend, {}
        if id(bank) not in self._resident:
            search, automata = (
                Array(Meta(Type.U32, table.shape), Storage.of(backend, flat_bytes(table)))
                for table in (bank.search, bank.automata)
            )
            self._resident[id(bank)] = search, automata
        return self._resident[id(bank)]


class Matcher:
    """Finds literals and regexes in bytes. They are numbered in their order, literals first.

    Regexes have Python's syntax, with `^` and `$` at each line. A pattern that is a str means text
    in UTF-8, so its classes, word boundaries and `ignore_case` follow Unicode. One that is bytes
    means bytes, and those follow ASCII. A pattern that cannot be compiled raises a VyreError.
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
        """Rows (pattern, start, end), sorted by start, end and pattern.

        Each pattern has the matches that `re.finditer` gives, or with `overlapping` one for each
        end, with its leftmost start. With `offsets`, no match crosses from one record into another.
        """
        stretches = self._automata.search(Text.of(data, offsets), backward=bool(overlapping))
        if overlapping:
            parts = list(stretches)
            return in_order(joined(parts)) if len(parts) > 1 else joined(parts)
        resume = np.zeros(len(self._automata.patterns), np.int64)
        return joined(chosen(rows, unoverlapped(rows, resume)) for rows in stretches)


def _texts(patterns: object) -> list[tuple[bytes, bool]]:
    """The bytes of each pattern, and whether it was given as a str."""
    if isinstance(patterns, (str, *BYTES_LIKE)) or not isinstance(patterns, Iterable):
        raise VyreError(f"the patterns are one {type(patterns).__name__}", "pass a list of them")
    texts = []
    for each in patterns:
        if not isinstance(each, (str, *BYTES_LIKE)):
            raise VyreError(f"a pattern is {each!r:.80}", "pass bytes or a str")
        try:
            text = each.encode(errors="surrogateescape") if isinstance(each, str) else bytes(each)
        except UnicodeEncodeError:
            raise VyreError(f"the pattern {each!a:.80} has no UTF-8", "pass bytes") from None
        texts.append((text, isinstance(each, str)))
    return texts
