"""Passes the matches of gitleaks' rules through their filters, one record at a time."""

import codecs
import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from vyre.engines.regex.text import Text
from vyre.engines.rules.filters import Place, Regexes, SecretFilter, as_utf8

Row = list[int]
"""A record, a rule, a slot, a start and an end. A rule that fires with no match has the slot -1.

A match that has passed a filter also has the start and the end of its secret.
"""

LINE_REACH = 1 << 20
"""How far a line is followed on each side of a match."""
_REACHES = (1 << 8, 1 << 12, 1 << 16, LINE_REACH)
_CHUNK_BYTES = 1 << 20
_COMMENT = b"gitleaks:allow"


def screened(
    rows: Iterable[Row],
    text: Text,
    filters: Sequence[SecretFilter | None],
    place_of: Callable[[int], Place],
) -> Iterator[Row]:
    """Yields the rows that their rules' filters report, and those of rules that have only a path.

    Rows come and go in the order of their records and starts.
    """
    by_path = [(k, each) for k, each in enumerate(filters) if each and not each.regex]
    named = (
        [record, k, -1, start, start]
        for record, start in enumerate(text.offsets[:-1].tolist() if by_path else ())
        for place in [place_of(record)]
        for k, each in by_path
        if each.applies(place)
    )
    matched = (
        row
        for record, own in groupby(rows, itemgetter(0))
        for row in _Record(text, record, place_of(record), filters).kept(own)
    )
    return heapq.merge(named, matched, key=itemgetter(0))


def has_comment(text: Text, row: Row) -> bool:
    """Returns whether one of the lines of a match has the comment that allows it."""
    return _Record(text, row[0], Place(), ()).lines(*row[3:5]).has_comment


class _Lines:
    """The lines that a match lies in. Each test of them is made once, for all their matches."""

    def __init__(self, start: int, stop: int, data: bytes) -> None:
        self.start, self.stop, self.has_comment = start, stop, _COMMENT in data
        text = as_utf8(data.removeprefix(codecs.BOM_UTF8).removesuffix(b"\r"))
        self.match: Callable[[Regexes], bool] = cache(partial(Regexes.find, text=text))


class _Kept(NamedTuple):
    row: Row
    line: int = -1
    """Where its first line starts, if it is a secret."""
    secret: bytes = b""
    is_generic: bool = False


class _Record:
    def __init__(
        self,
        text: Text,
        number: int,
        place: Place,
        filters: Sequence[SecretFilter | None],
    ) -> None:
        self._text = text
        self._start, self._stop = text.offsets[number : number + 2].tolist()
        self._place, self._filters = place, filters
        self._applies: dict[SecretFilter, bool] = {}
        self._line = _Lines(self._start, self._start, b"")

    def kept(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Yields the rows to report. Those of one line are held until it ends."""
        held, until = list[_Kept](), 0
        for row in rows:
            if held and row[3] >= (until := max(until, self._line.stop)):
                yield from _without_generic_repeats(held)
                held = []
            if (rule := self._filters[row[1]]) is None:
                held.append(_Kept(row))
            elif found := self._secret(rule, row):
                held.append(found)
        yield from _without_generic_repeats(held)

    def _secret(self, rule: SecretFilter, row: Row) -> _Kept | None:
        if self._applies.get(rule) is False:
            return None
        raw = self._read(*row[3:])
        match = as_utf8(raw.strip(b"\n"))
        if rule not in self._applies:
            self._applies[rule] = rule.applies(self._place) and self._has_keyword(rule, match)
        if not self._applies[rule]:
            return None
        # Regexes often take in the line ending that follows a secret, and it is not reported.
        start, end = row[3:]
        if inner := raw.strip(b"\r\n"):
            start += len(raw) - len(raw.lstrip(b"\r\n"))
            end = start + len(inner)
        span = rule.secret(match)
        secret, lines = match[span], cache(partial(self.lines, start, end))
        if not rule.reports(self._place.path, secret, match, lambda each: lines().match(each)):
            return None
        if lines().has_comment:
            return None
        origin = row[4] - len(raw.lstrip(b"\n"))
        bounds = (min(max(origin + at, start), end) for at in span.indices(len(match))[:2])
        return _Kept([*row[:3], start, end, *bounds], lines().start, secret, rule.is_generic)

    def _has_keyword(self, rule: SecretFilter, match: bytes) -> bool:
        """Returns whether a keyword is anywhere in the record. Usually one is in the match."""

        def holds_one(data: bytes) -> bool:
            lowered = data.decode(errors="replace").lower()
            return any(word in lowered for word in rule.keywords)

        if not rule.keywords or holds_one(match):
            return True
        size = _CHUNK_BYTES + 4 * max(map(len, rule.keywords))
        starts = range(self._start, self._stop, _CHUNK_BYTES)
        return any(holds_one(self._read(at, at + size)) for at in starts)

    def lines(self, start: int, end: int) -> _Lines:
        if not self._line.start <= start < self._line.stop:
            self._line = self._between(self._line_start(start), self._line_end(start))
        if end <= self._line.stop:
            return self._line
        return self._between(self._line.start, self._line_end(end))

    def _between(self, start: int, stop: int) -> _Lines:
        return _Lines(start, stop, self._read(start, stop))

    def _line_start(self, at: int) -> int:
        for reach in _REACHES:
            low = max(at - reach, self._start)
            if (found := self._read(low, at).rfind(b"\n")) >= 0 or low == self._start:
                break
        return low + found + 1

    def _line_end(self, at: int) -> int:
        for reach in _REACHES:
            data = self._read(at, at + reach)
            if (found := data.find(b"\n")) >= 0 or len(data) < reach:
                break
        return at + (len(data) if found < 0 else found)

    def _read(self, start: int, stop: int) -> bytes:
        stop = min(stop, self._stop)
        return self._text.read(start, stop).tobytes() if start < stop else b""


def _without_generic_repeats(held: Sequence[_Kept]) -> Iterator[Row]:
    """Drops a generic rule's secret if it is part of another rule's on the same line."""
    specific: dict[int, list[bytes]] = {}
    for each in held:
        if not each.is_generic:
            specific.setdefault(each.line, []).append(each.secret)
    # No secret holds this byte, since secrets are valid UTF-8.
    joined = {line: b"\xff".join(secrets) for line, secrets in specific.items()}
    for each in sorted(held, key=lambda each: each.row[3]):
        if not (each.is_generic and each.line in joined and each.secret in joined[each.line]):
            yield each.row
