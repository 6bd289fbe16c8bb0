"""Compiling patterns into banks, each of which is one pass over the data."""

import io
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vyre.cache import remembered
from vyre.engines.regex import syntax as s
from vyre.engines.regex import triggers, unicode
from vyre.engines.regex.anchored import anchored_table
from vyre.engines.regex.parser import parse
from vyre.engines.regex.tables import Table, literal_table
from vyre.errors import VyreError
from vyre.spec.documents.text import escaped

MAX_WORDS = 1 << 25
"""The size of a table: the least that a device binds."""
LONGEST_PREFIX = 256
"""A search finds this much of a literal at most. The rest is compared where that is found."""
_PREFIXES = (LONGEST_PREFIX, 32, 16, 12, 8)
_MAX_PIECES = 1024
_FAR = 1 << 62


class Pattern(NamedTuple):
    """A literal or a regex. `name` is what an error calls it."""

    text: bytes
    regex: bool
    ignore_case: bool
    name: str
    hidden: bool = False
    """Whether an error leaves out the text."""
    typed: bool = False
    """Whether it was given as text, and not as bytes."""
    multiline: bool = True
    """Whether `^` and `$` match at each line, and not only at the ends of a record."""


class Bank(NamedTuple):
    """A search, and what to do with each of its hits."""

    search: Table
    patterns: NDArray[np.int64]
    """For each piece that the search numbers, its regex. Literals have their own numbers."""
    automata: Table
    """For regexes, the tables that match them."""
    plans: NDArray[np.int64]
    """For each piece: where its regex's automaton is; the least and the most bytes from a match's
    start to the piece; where the automaton is that traces those bytes back, or else -1; the
    regex's Reading; and where its automaton for reading bytes is."""
    shortened: NDArray[np.int64]
    """The literals of which the search finds only the start."""


class _Regex(NamedTuple):
    number: int
    trigger: triggers.Trigger
    table: Table
    trace: Table
    undecoded: Table
    """The automaton for reading bytes, if `table` cannot serve for that too."""
    reading: s.Reading


_NO_TABLE = np.zeros(0, np.uint32)
_NO_PATTERNS = np.zeros(0, np.int64)
_NO_PLANS = np.zeros((0, 6), np.int64)


def compile_banks(patterns: Sequence[Pattern], *, backward: bool, cached: bool) -> list[Bank]:
    """The banks that find where matches start or, `backward`, only where regexes' matches end."""
    if not cached:
        return _compiled(patterns, backward)

    def saved() -> bytes:
        np.savez(
            file := io.BytesIO(), *(each for bank in _compiled(patterns, backward) for each in bank)
        )
        return file.getvalue()

    meanings = [(p.text, p.regex, p.ignore_case, p.typed, p.multiline) for p in patterns]
    key = _compiler() + repr((backward, unicodedata.unidata_version, meanings)).encode()
    with np.load(io.BytesIO(remembered("automata", key, saved))) as file:
        arrays, count = [*file.values()], len(Bank._fields)
    return [Bank(*arrays[at : at + count]) for at in range(0, len(arrays), count)]


@cache
def _compiler() -> bytes:
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def _compiled(patterns: Sequence[Pattern], backward: bool) -> list[Bank]:
    banks: list[Bank] = []
    for ignore_case in () if backward else (False, True):
        chosen = (
            (p.text, k)
            for k, p in enumerate(patterns)
            if not p.regex and p.ignore_case == ignore_case
        )
        literals = sorted(
            (text.lower() if ignore_case else text, number) for text, number in chosen
        )
        banks += _literal_banks(literals, ignore_case) if literals else ()
    regexes = [_regex(k, pattern, backward) for k, pattern in enumerate(patterns) if pattern.regex]
    return [*banks, *(_regex_banks(regexes, backward) if regexes else ())]


def _literal_banks(literals: Sequence[tuple[bytes, int]], ignore_case: bool) -> Iterator[Bank]:
    """Sorted literals, cut to the longest prefixes that fit a table and still tell them apart."""
    texts = [text[:LONGEST_PREFIX] for text, _ in literals]
    shared = np.array([0, *(_in_common(*pair) for pair in pairwise(texts)), 0])
    lengths, width = np.array([*map(len, texts)]), len({*b"".join(texts)}) + 2
    for prefix in _PREFIXES:
        kept = np.minimum(lengths, np.maximum(np.maximum(shared[:-1], shared[1:]) + 1, prefix))
        if int((kept - shared[:-1]).sum()) * width <= MAX_WORDS:
            search = literal_table(
                [text[:n] for text, n in zip(texts, kept.tolist(), strict=True)],
                [number for _, number in literals],
                ignore_case=ignore_case,
            )
            if len(search) <= MAX_WORDS:
                cut = [k for (text, k), n in zip(literals, kept, strict=True) if n < len(text)]
                yield Bank(search, _NO_PATTERNS, _NO_TABLE, _NO_PLANS, np.array(cut, np.int64))
                return
            break
    half = len(literals) // 2
    yield from _literal_banks(literals[:half], ignore_case)
    yield from _literal_banks(literals[half:], ignore_case)


def _in_common(a: bytes, b: bytes) -> int:
    """How many bytes two texts start with alike."""
    length = min(len(a), len(b))
    return (
        length - ((int.from_bytes(a[:length]) ^ int.from_bytes(b[:length])).bit_length() + 7) // 8
    )


@contextmanager
def _naming(pattern: Pattern) -> Iterator[None]:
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
    with _naming(pattern):
        tree, reading, unicode_boundaries = parse(
            pattern.text,
            typed=pattern.typed,
            ignore_case=pattern.ignore_case,
            multiline=pattern.multiline,
        )
        tree = s.mirrored(tree) if backward else tree
        words = unicode.word_characters() if unicode_boundaries else unicode.NONE
        table = anchored_table(
            tree, longest=backward, word_characters=None if reading == s.Reading.BYTES else words
        )
        undecoded = _NO_TABLE
        if reading != s.Reading.TEXT_ONLY and any(each.spelling for each in s.characters(tree)):
            undecoded = anchored_table(s.undecoded(tree), longest=backward)
        trigger = triggers.choose(tree, backward=backward)
    trace = _NO_TABLE if (lead := trigger.trace()) is None else anchored_table(lead, longest=True)
    return _Regex(number, trigger, table, trace, undecoded, reading)


def _regex_banks(
    regexes: Sequence[_Regex], backward: bool, longest: int = triggers.LONGEST
) -> Iterator[Bank]:
    """Regexes that do not fit one bank are halved. One alone has its pieces shortened."""
    tables = [table for each in regexes for table in (each.table, each.trace, each.undecoded)]
    places = np.cumsum([0, *map(len, tables)]).tolist()
    pieces, numbers, plans = [], [], []
    unbranched = 0
    for k, (number, trigger, _, trace, undecoded, reading) in enumerate(regexes):
        shortened = {piece[:longest] for piece in trigger.pieces}
        unbranched += len(shortened)
        for piece in sorted({each for p in shortened for each in triggers.with_branches(p)}):
            pieces.append(piece[::-1] if backward else piece)
            numbers.append(number)
            plans.append(
                (
                    places[3 * k],
                    trigger.least,
                    min(trigger.widest(), _FAR),
                    places[3 * k + 1] if len(trace) else -1,
                    reading,
                    places[3 * k + 2 if len(undecoded) else 3 * k],
                )
            )
    fits = unbranched <= _MAX_PIECES and places[-1] <= MAX_WORDS
    if fits and (search := triggers.search_table(pieces)) is not None:
        yield Bank(
            search,
            np.array(numbers, np.int64),
            np.concatenate(tables),
            np.array(plans, np.int64),
            _NO_PATTERNS,
        )
    elif half := len(regexes) // 2:
        yield from _regex_banks(regexes[:half], backward)
        yield from _regex_banks(regexes[half:], backward)
    else:
        yield from _regex_banks(regexes, backward, longest // 2)
