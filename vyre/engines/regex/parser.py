"""Parsing a regex into a tree. This is the only user of Python's private `re._parser`."""

import re
import unicodedata
import warnings
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from vyre.engines.regex import dialect, re2, unicode
from vyre.engines.regex import syntax as s
from vyre.engines.regex.dialect import BYTE_BASE, NAMED_CLASSES, POSIX_CLASSES
from vyre.engines.regex.syntax import BadPattern, Decoding
from vyre.engines.regex.unicode import CodePoints

_REFUSED = {
    "GROUPREF": "a back-reference",
    "GROUPREF_EXISTS": "a back-reference",
    "ASSERT": "look-around",
    "ASSERT_NOT": "look-around",
    "FAILURE": "look-around",
    "ATOMIC_GROUP": "an atomic group",
    "POSSESSIVE_REPEAT": "a possessive repeat",
}

_Symbols = tuple[int, CodePoints]
"""A set of symbols: a bit mask of single bytes, and a set of multi-byte characters."""


class Parsed(NamedTuple):
    """A regex that automata can match, and that cannot match the empty string."""

    tree: s.Concat
    decoding: Decoding
    unicode_boundaries: bool


def parse(
    pattern: bytes, *, typed: bool, ignore_case: bool, multiline: bool, is_re2: bool = False
) -> Parsed:
    """Parses a regex, or raises BadPattern.

    A `typed` regex, which was given as a str, matches text unless it starts with `(?-u)` or is not
    valid UTF-8. Any other regex has Python's syntax and meaning for bytes. With `is_re2`, it has
    the syntax and meaning of RE2 instead, whatever `typed` and `multiline` say.
    """
    if len(pattern) > s.MAX_LENGTH:
        raise BadPattern(f"is longer than {s.MAX_LENGTH:,} bytes", "split it into several")
    source: bytes | str
    if is_re2:
        source, flags = re2.translated("(?i)" * ignore_case + pattern.decode(errors="replace")), 0
        builder: _Builder = _Re2Builder(typed=True, is_text=True, multiline=False)
    else:
        source, is_text = _source(pattern, typed)
        flags = re.MULTILINE * multiline | re.IGNORECASE * ignore_case | re.ASCII * (not is_text)
        builder = _Builder(typed=typed, is_text=is_text, multiline=multiline)
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = import_module("re._parser").parse(source, flags)
    except (re.error, OverflowError, ValueError) as error:
        # Positions in a rewritten regex would mislead.
        reason = error.msg if isinstance(error, re.error) and (typed or is_re2) else str(error)
        fix = "correct it, or pass it as a literal"
        raise BadPattern("is not a valid regex", fix, detail=reason) from None
    tree = builder.row(parsed, parsed.state.flags)
    if not s.lengths(tree)[0]:
        raise BadPattern("can match the empty string", "make it match at least one byte")
    if len(builder.boundaries) > 1:
        raise BadPattern("has both ASCII and Unicode word boundaries", "use one kind")
    return Parsed(tree, builder.decoding(), True in builder.boundaries)


def _source(pattern: bytes, typed: bool) -> tuple[bytes | str, bool]:
    """Returns the source for Python's parser, and whether the regex matches text."""
    if typed:
        pattern, means_bytes = dialect.without_bytes_flag(pattern)
        if not means_bytes and s.is_utf8(pattern):
            return dialect.rewritten(pattern.decode()), True
    else:
        dialect.refuse_posix_classes(pattern)
    dialect.refuse_split_characters(pattern)
    source = dialect.rewritten(pattern.decode("ascii", "surrogateescape")) if typed else pattern
    return source, False


class _Builder:
    """Converts the output of Python's parser to nodes, and works out how the data must be
    decoded.
    """

    def __init__(self, *, typed: bool, is_text: bool, multiline: bool) -> None:
        self._typed, self._is_text, self._multiline = typed, is_text, multiline
        self._needs_decoding = self._names_bytes = False
        self._names_characters = self._excludes_characters = False
        self.boundaries = set[bool]()
        """For each word boundary, whether it follows Unicode."""

    def decoding(self) -> Decoding:
        if not self._needs_decoding:
            return Decoding.BYTES
        if self._names_bytes:
            return Decoding.BYTES_OR_TEXT if self._names_characters else Decoding.SIGNATURE
        return Decoding.TEXT_ONLY if self._excludes_characters else Decoding.TEXT

    def row(self, items: Iterable[tuple[Any, Any]], flags: int) -> s.Concat:
        if flags & re.LOCALE:
            raise BadPattern("depends on the locale", "remove the flag L")
        nodes: list[s.Node] = []
        for code, value in items:
            node = self._node(str(code), value, flags)
            nodes += node.items if isinstance(node, s.Concat) else [node]
        return s.Concat(tuple(nodes))

    def _node(self, code: str, value: Any, flags: int) -> s.Node:
        match code:
            case "LITERAL" | "NOT_LITERAL":
                return self._class([("LITERAL", value)], flags, negated=code == "NOT_LITERAL")
            case "ANY":
                newline = 0 if flags & re.DOTALL else 1 << ord("\n")
                return self._symbol((s.ANY_BYTE ^ newline, unicode.ALL))
            case "IN":
                negated = str(value[0][0]) == "NEGATE"
                return self._class(value[negated:], flags, negated=negated)
            case "BRANCH":
                return s.Alternation(tuple(self.row(option, flags) for option in value[1]))
            case "SUBPATTERN":
                _, added, removed, items = value
                removed |= re.ASCII if added & re.UNICODE else 0
                return self.row(items, (flags | added) & ~removed)
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, items = value
                most = None if str(most) == "MAXREPEAT" else int(most)
                return s.Repeat(self.row(items, flags), int(least), most, code == "MAX_REPEAT")
            case "AT":
                return self._assertion(str(value), flags)
        problem = f"has {_REFUSED.get(code, code)}, which no automaton can match"
        raise BadPattern(problem, "rewrite the regex without it")

    def _follows_unicode(self, flags: int) -> bool:
        return self._is_text and not flags & re.ASCII

    def _assertion(self, name: str, flags: int) -> s.Assertion:
        lines, end = flags & re.MULTILINE, s.LAST_LINE_END if self._multiline else s.TEXT_END
        fact = {
            "AT_BEGINNING": s.LINE_START if lines else s.TEXT_START,
            "AT_END": s.LINE_END if lines else end,
            "AT_BEGINNING_STRING": s.TEXT_START,
            "AT_END_STRING": s.TEXT_END,
        }.get(name, s.WORD_BOUNDARY)
        if fact == s.WORD_BOUNDARY:
            self.boundaries.add(self._follows_unicode(flags))
        # Text also starts after a BOM, which only decoding shows.
        self._needs_decoding |= True in self.boundaries or (self._is_text and fact == s.TEXT_START)
        return s.Assertion(fact, name != "AT_NON_BOUNDARY")

    def _class(self, members: list[tuple[Any, Any]], flags: int, *, negated: bool) -> s.Node:
        among, sets, spelling = 0, [], b""
        for code, value in members:
            if str(code) == "CATEGORY":
                bits, points = _escape_class(str(value), self._follows_unicode(flags))
            elif str(code) == "LITERAL" and value in NAMED_CLASSES:
                bits, points = self._named_class(*NAMED_CLASSES[value], flags)
            else:
                first, last = value if str(code) == "RANGE" else (value, value)
                bits, points = self._range(first, last)
                self._excludes_characters |= negated and bool(points)
                if points and not bits and first == last and len(members) == 1 and not negated:
                    spelling = chr(first).encode()
                bits, points = self._folded((bits, points), flags)
            among |= bits
            sets += [points] * bool(points)
        symbols = among, sets[0] if len(sets) == 1 else unicode.union(*sets)
        return self._symbol(_complement(symbols) if negated else symbols, spelling)

    def _range(self, first: int, last: int) -> _Symbols:
        if last < 0x80 or not self._typed:
            return (2 << last) - (1 << first), unicode.NONE
        if BYTE_BASE <= last < BYTE_BASE + 0x100:
            # Such an escape means the byte, and in text also the character of that number.
            first, last, self._names_bytes = first % 0x100, last % 0x100, True
            stop = last + 1
        else:
            self._note_characters()
            stop = 0x80
        return max((1 << stop) - (1 << min(first, stop)), 0), unicode.from_ranges(
            [(first, last + 1)]
        )

    def _named_class(self, name: str, negated: bool, flags: int) -> _Symbols:
        if name in POSIX_CLASSES:
            symbols = _ascii_members(POSIX_CLASSES[name]), unicode.NONE
        else:
            self._note_characters()
            self._excludes_characters = True
            bits = (1 << k for k in range(0x80) if unicodedata.category(chr(k)).startswith(name))
            symbols = sum(bits), unicode.category(name)
        symbols = self._folded(symbols, flags)
        return _complement(symbols) if negated else symbols

    def _note_characters(self) -> None:
        if not self._is_text:
            fix = r"write its bytes, as \xc3\xa9, or make the regex UTF-8 with no (?-u)"
            raise BadPattern("is a regex on bytes, and names a Unicode character or class", fix)
        self._names_characters = True

    def _folded(self, symbols: _Symbols, flags: int) -> _Symbols:
        among, points = symbols
        if not flags & re.IGNORECASE:
            return symbols
        if self._follows_unicode(flags):
            return unicode.with_case_variants(among, points)
        letters = (among >> ord("A") | among >> ord("a")) % (1 << 26)
        return among | letters << ord("A") | letters << ord("a"), points

    def _symbol(self, symbols: _Symbols, spelling: bytes = b"") -> s.Byte | s.Character:
        among, points = symbols
        if not (self._is_text and points):
            return s.Byte(among)
        self._needs_decoding = True
        return s.Character(among, points, spelling)


class _Re2Builder(_Builder):
    """Converts a translation from RE2, which reads all data as text and knows no BOM or CRLF."""

    def decoding(self) -> Decoding:
        return Decoding.TEXT_ONLY if self._needs_decoding else Decoding.BYTES

    def _assertion(self, name: str, flags: int) -> s.Assertion:
        fact = {
            "AT_BEGINNING": s.AFTER_NEWLINE,
            "AT_END": s.BEFORE_NEWLINE,
            "AT_BEGINNING_STRING": s.FIRST_BYTE,
            "AT_END_STRING": s.TEXT_END,
        }.get(name, s.WORD_BOUNDARY)
        return s.Assertion(fact, name != "AT_NON_BOUNDARY")

    def _range(self, first: int, last: int) -> _Symbols:
        among = ((2 << min(last, 0x80)) - (1 << min(first, 0x80))) % (1 << 0x80)
        # Go reads a byte that is not valid UTF-8 as the replacement character.
        among |= s.HIGH_BYTES * (first <= 0xFFFD <= last)
        return among, unicode.from_ranges([(first, last + 1)])


def _complement(symbols: _Symbols) -> _Symbols:
    return symbols[0] ^ s.ANY_BYTE, unicode.complement(symbols[1])


@cache
def _ascii_members(regex: str) -> int:
    return sum(1 << ord(each) for each in re.findall(regex.encode(), bytes(range(0x80))))


@cache
def _escape_class(name: str, follows_unicode: bool) -> _Symbols:
    r"""Returns the members of \d, \s or \w, or of its opposite, by the parser's name for it."""
    letter, points = name.rpartition("_")[2][0].lower(), unicode.NONE
    if follows_unicode:
        points = {"d": unicode.digits, "s": unicode.spaces, "w": unicode.word_characters}[letter]()
    symbols = _ascii_members("\\" + letter), points
    return _complement(symbols) if "_NOT_" in name else symbols
