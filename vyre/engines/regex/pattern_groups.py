"""Compiles patterns into groups. Searching for one group takes one pass over the data."""

import io
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vyre.cache import remembered, source_digest
from vyre.engines.regex import lines, prefilters, unicode
from vyre.engines.regex import syntax as s
from vyre.engines.regex.nfa import nfa_table
from vyre.engines.regex.parser import parse
from vyre.engines.regex.scan_tables import Table, literal_table
from vyre.errors import VyreError
from vyre.spec.documents.text import escaped

MAX_WORDS = 1 << 25
"""The most words in a table. Every device can bind this many."""
LONGEST_PREFIX = 256
"""A search finds at most this many bytes of a literal. The rest is compared at each candidate."""
_PREFIXES = (LONGEST_PREFIX, 32, 16, 12, 8)
_MAX_PIECES = 1024
_FAR = 1 << 62


class Pattern(NamedTuple):
    """A literal or a regex. `name` identifies it in error messages."""

    text: bytes
    regex: bool
    ignore_case: bool
    name: str
    hidden: bool = False
    """Whether error messages must not quote the pattern."""
    typed: bool = False
    """Whether it was given as text, and not as bytes."""
    multiline: bool = True
    """Whether `^` and `$` match at each line, and not only at the ends of a record."""
    re2: bool = False
    """Whether a regex has the syntax and meaning of RE2, which `typed` and `multiline` leave."""
    by_line: bool = False
    """Whether a regex sees each line as a text of its own."""
    longest: bool = False
    """Whether a regex with no lazy repeat has its longest match at each start, as in POSIX."""


class PatternGroup(NamedTuple):
    """The patterns that share one search automaton, and how each of its hits is verified."""

    search: Table
    patterns: NDArray[np.int64]
    """The regex of each prefilter piece. A group of literals reports pattern numbers directly."""
    automata: Table
    """The NFAs of the group's regexes, concatenated."""
    plans: NDArray[np.int64]
    """A row for each prefilter piece, with seven columns: the offset of its regex's NFA; the fewest
    and the most bytes between a match's start and the piece; the offset of the NFA that walks back
    over those bytes, or -1; the regex's Decoding; the offset of its NFA for undecoded bytes; and
    whether a hit is first tried from the piece on.
    """
    known: NDArray[np.int64]
    """How many bytes the search finds of each pattern, or nothing if it finds them all whole."""
    longest: NDArray[np.int64]
    """The most bytes that the search reads to find one hit, as an array with no axes."""


class _Regex(NamedTuple):
    number: int
    prefilter: prefilters.Prefilter
    table: Table
    trace: Table
    undecoded: Table
    """The automaton for reading bytes, if `table` cannot serve for that too."""
    decoding: s.Decoding


_NO_TABLE = np.zeros(0, np.uint32)
_NO_PATTERNS = np.zeros(0, np.int64)
_NO_PLANS = np.zeros((0, 7), np.int64)


def compile_groups(
    patterns: Sequence[Pattern], *, backward: bool, cached: bool
) -> list[PatternGroup]:
    """Returns the groups that find where matches start, from the disk cache if `cached` is set.

    With `backward`, the groups hold only the regexes, and find where their matches end.
    """
    if not cached:
        return _compiled(patterns, backward)

    def saved() -> bytes:
        np.savez(
            file := io.BytesIO(),
            *(each for group in _compiled(patterns, backward) for each in group),
        )
        return file.getvalue()

    meanings = [
        (p.text, p.regex, p.ignore_case, p.typed, p.multiline, p.re2, p.by_line, p.longest)
        for p in patterns
    ]
    key = source_digest(Path(__file__).parent)
    key += repr((backward, unicodedata.unidata_version, meanings)).encode()
    with np.load(io.BytesIO(remembered("automata", key, saved))) as file:
        arrays, count = [*file.values()], len(PatternGroup._fields)
    return [PatternGroup(*arrays[at : at + count]) for at in range(0, len(arrays), count)]


def _compiled(patterns: Sequence[Pattern], backward: bool) -> list[PatternGroup]:
    groups: list[PatternGroup] = []
    for ignore_case in () if backward else (False, True):
        chosen = (
            (p.text, k)
            for k, p in enumerate(patterns)
            if not p.regex and p.ignore_case == ignore_case
        )
        literals = sorted(
            (text.lower() if ignore_case else text, number) for text, number in chosen
        )
        groups += _literal_groups(literals, ignore_case) if literals else ()
    regexes = [_regex(k, pattern, backward) for k, pattern in enumerate(patterns) if pattern.regex]
    return [*groups, *(_regex_groups(regexes, backward) if regexes else ())]


def _literal_groups(
    literals: Sequence[tuple[bytes, int]], ignore_case: bool
) -> Iterator[PatternGroup]:
    """Yields groups for sorted literals, cut to the longest distinct prefixes that fit a table."""
    texts = [text[:LONGEST_PREFIX] for text, _ in literals]
    shared = np.array([0, *(_common_prefix(*pair) for pair in pairwise(texts)), 0])
    lengths, width = np.array([*map(len, texts)]), len({*b"".join(texts)}) + 2
    for prefix in _PREFIXES:
        kept = np.minimum(lengths, np.maximum(np.maximum(shared[:-1], shared[1:]) + 1, prefix))
        if int(kept.sum()) * width <= MAX_WORDS:
            search = literal_table(
                [text[:n] for text, n in zip(texts, kept.tolist(), strict=True)],
                [(number, len(text)) for text, number in literals],
                ignore_case=ignore_case,
            )
            if len(search) <= MAX_WORDS:
                numbers, known = [number for _, number in literals], _NO_PATTERNS
                if kept.sum() < sum(len(text) for text, _ in literals):
                    known = np.zeros(max(numbers) + 1, np.int64)
                    known[numbers] = kept
                longest = np.array(kept.max())
                yield PatternGroup(search, _NO_PATTERNS, _NO_TABLE, _NO_PLANS, known, longest)
                return
            break
    half = len(literals) // 2
    yield from _literal_groups(literals[:half], ignore_case)
    yield from _literal_groups(literals[half:], ignore_case)


def _common_prefix(a: bytes, b: bytes) -> int:
    """Returns the length of the common prefix of two texts."""
    length = min(len(a), len(b))
    return (
        length - ((int.from_bytes(a[:length]) ^ int.from_bytes(b[:length])).bit_length() + 7) // 8
    )


@contextmanager
def naming(pattern: Pattern) -> Iterator[None]:
    """Turns a BadPattern into a VyreError that names the pattern."""
    quoted = f", {pattern.text.decode(errors='backslashreplace')!r:.120},"
    name = pattern.name + quoted * (not pattern.hidden)
    try:
        yield
    except s.BadPattern as error:
        detail = f": {escaped(error.detail):.120}" if error.detail and not pattern.hidden else ""
        raise VyreError(f"{name} {error.problem}{detail}", error.fix) from None
    except RecursionError:
        raise VyreError(f"{name} nests too deeply", "use fewer groups inside one another") from None


def _regex(number: int, pattern: Pattern, backward: bool) -> _Regex:
    with naming(pattern):
        tree, decoding, unicode_boundaries = parse(
            pattern.text,
            typed=pattern.typed,
            ignore_case=pattern.ignore_case,
            multiline=pattern.multiline,
            is_re2=pattern.re2,
        )
        tree = lines.within_lines(tree) if pattern.by_line else tree
        tree = s.mirrored(tree) if backward else tree
        words = unicode.word_characters() if unicode_boundaries else unicode.NONE
        prefilter = prefilters.choose(tree, backward=backward)
        tree = lines.before_crlf(tree) if pattern.by_line else tree
        longest = backward or (pattern.longest and s.is_greedy(tree))
        build = partial(nfa_table, longest=longest, rest=prefilter.rest)
        table = build(tree, word_characters=None if decoding == s.Decoding.BYTES else words)
        undecoded = _NO_TABLE
        if decoding != s.Decoding.TEXT_ONLY and any(each.spelling for each in s.characters(tree)):
            undecoded = build(s.undecoded(tree))
    trace = _NO_TABLE if (lead := prefilter.trace()) is None else nfa_table(lead, longest=True)
    return _Regex(number, prefilter, table, trace, undecoded, decoding)


def _regex_groups(
    regexes: Sequence[_Regex], backward: bool, longest: int = prefilters.LONGEST
) -> Iterator[PatternGroup]:
    """Yields groups for regexes. A set that is too large is halved; one regex gets shorter
    pieces.
    """
    tables = [table for each in regexes for table in (each.table, each.trace, each.undecoded)]
    places = np.cumsum([0, *map(len, tables)]).tolist()
    pieces, numbers, plans = [], [], []
    unbranched = 0
    for k, (number, prefilter, _, trace, undecoded, decoding) in enumerate(regexes):
        shortened = {piece[:longest] for piece in prefilter.pieces}
        unbranched += len(shortened)
        for piece in sorted({each for p in shortened for each in prefilters.with_branches(p)}):
            pieces.append(piece[::-1] if backward else piece)
            numbers.append(number)
            plans.append(
                (
                    places[3 * k],
                    prefilter.least,
                    min(prefilter.widest(), _FAR),
                    places[3 * k + 1] if len(trace) else -1,
                    decoding,
                    places[3 * k + 2 if len(undecoded) else 3 * k],
                    prefilter.rest > 0,
                )
            )
    fits = unbranched <= _MAX_PIECES and places[-1] <= MAX_WORDS
    if fits and (search := prefilters.search_table(pieces)) is not None:
        yield PatternGroup(
            search,
            np.array(numbers, np.int64),
            np.concatenate(tables),
            np.array(plans, np.int64),
            _NO_PATTERNS,
            np.array(max(map(len, pieces), default=0)),
        )
    elif half := len(regexes) // 2:
        yield from _regex_groups(regexes[:half], backward)
        yield from _regex_groups(regexes[half:], backward)
    else:
        yield from _regex_groups(regexes, backward, longest // 2)
