"""Regular expressions as trees. Python's parser reads them, so the syntax is exactly its own."""

import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import Any

MAX_LENGTH = 100_000
WORD_BOUNDARY, LINE_START, LINE_END, TEXT_START, TEXT_END, LAST_LINE_END = (
    1 << k for k in range(6)
)
"""The bits of a context, as match.dfa_extend computes them."""
ANY_BYTE = (1 << 256) - 1

_TOKEN = re.compile(
    r"""(?P<set> \[ \^? ]? (?: \\. | [^]\\] )*+ ]? )
    | (?P<repeat> [*+?] | {\d+} | {\d*,\d*} )
    | \(\? (?P<on> [a-zL]* ) (?: - (?P<off> [a-z]* ) )? [:)]
    | \\?.""",
    re.ASCII | re.DOTALL | re.VERBOSE,
)
_COMMENT = re.compile(r"\(\?#(?:\\.|[^)\\])*+\)?", re.DOTALL)
_VERBOSE_FILLER = re.compile(_COMMENT.pattern + r"|[ \t-\r]|#(?:\\.|[^\n\\])*+", re.DOTALL)
_REFUSED = {
    "GROUPREF": "a back-reference",
    "GROUPREF_EXISTS": "a back-reference",
    "ASSERT": "look-around",
    "ASSERT_NOT": "look-around",
    "FAILURE": "look-around",
    "ATOMIC_GROUP": "an atomic group",
    "POSSESSIVE_REPEAT": "a possessive repeat",
}


class BadPattern(Exception):
    """Why a pattern cannot be compiled, as words to follow its name, and the fix."""


@dataclass(frozen=True)
class Byte:
    """One byte out of a set, which has a bit for each."""

    among: int


@dataclass(frozen=True)
class Assertion:
    """A bit of the context must be set, or must not."""

    fact: int
    holds: bool = True


@dataclass(frozen=True)
class Row:
    """Each item in turn."""

    items: tuple["Node", ...]


@dataclass(frozen=True)
class Choice:
    """One of the options; earlier ones are preferred."""

    options: tuple["Node", ...]


@dataclass(frozen=True)
class Repeat:
    """An item `least` to `most` times; None is no limit."""

    item: "Node"
    least: int
    most: int | None
    greedy: bool = True


Node = Byte | Assertion | Row | Choice | Repeat


def parse(pattern: bytes, ignore_case: bool) -> Row:
    """The tree of a pattern that automata can match, and that cannot match nothing."""
    if len(pattern) > MAX_LENGTH:
        raise BadPattern(f"is longer than {MAX_LENGTH:,} bytes", "split it into several")
    if re.search(rb"(?<!\\)\[:[a-z]{5,6}:]", pattern):
        raise BadPattern("has a POSIX class, which Python's syntax lacks", "write it out, as [a-z]")
    _refuse_split_characters(pattern)
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = import_module("re._parser").parse(
                pattern, re.MULTILINE | re.IGNORECASE * ignore_case
            )
        tree = _row(parsed, parsed.state.flags)
    except (re.error, OverflowError, ValueError) as error:
        raise BadPattern(f"is no regex: {error}", "correct it, or pass it as a literal") from None
    if not lengths(tree)[0]:
        raise BadPattern("can match the empty string", "make it take at least one byte")
    return tree


def _refuse_split_characters(pattern: bytes) -> None:
    """A class or a repeat would take the bytes of a character in UTF-8 one by one."""
    try:
        text = pattern.decode()
    except UnicodeDecodeError:
        return
    tokens = [] if text.isascii() else [*_tokens(text)]
    repeated = [token[0] for token, following in pairwise(tokens) if following["repeat"]]
    if not all(map(str.isascii, repeated + [token[0] for token in tokens if token["set"]])):
        fix = r"write (?:é|è) for a choice, (?:é)+ for a repeat, and \xc3 for a byte"
        raise BadPattern("has a character of several bytes in a class or before a repeat", fix)


def _tokens(text: str) -> Iterator[re.Match[str]]:
    """All but the comments, and the spaces of the groups that are verbose."""
    verbose, at = [False], 0
    while token := _TOKEN.match(text, at):
        if ignored := (_VERBOSE_FILLER if verbose[-1] else _COMMENT).match(text, at):
            at = ignored.end()
            continue
        yield token
        at, inner = token.end(), "x" in (token["on"] or "") or verbose[-1]
        if token[0] == ")" and len(verbose) > 1:
            verbose.pop()
        elif token[0][0] == "(" and token[0][-1] == ")":
            verbose[-1] = inner
        elif token[0][0] == "(":
            verbose.append(inner and "x" not in (token["off"] or ""))


def _row(items: Iterable[tuple[Any, Any]], flags: int) -> Row:
    if flags & re.LOCALE:
        raise BadPattern("depends on the locale", "remove the flag L")
    nodes = [_node(str(code), value, flags) for code, value in items]
    return Row(
        tuple(each for node in nodes for each in (node.items if isinstance(node, Row) else [node]))
    )


def _node(code: str, value: Any, flags: int) -> Node:
    match code:
        case "LITERAL" | "NOT_LITERAL":
            return _byte(1 << value, flags, negated=code == "NOT_LITERAL")
        case "ANY":
            return Byte(ANY_BYTE if flags & re.DOTALL else ANY_BYTE ^ 1 << ord("\n"))
        case "IN":
            among = 0
            for kind, member in value:
                among |= _members(str(kind), member)
            return _byte(among, flags, negated=str(value[0][0]) == "NEGATE")
        case "BRANCH":
            return Choice(tuple(_row(option, flags) for option in value[1]))
        case "SUBPATTERN":
            return _row(value[3], (flags | value[1]) & ~value[2])
        case "MAX_REPEAT" | "MIN_REPEAT":
            most = None if str(value[1]) == "MAXREPEAT" else int(value[1])
            return Repeat(_row(value[2], flags), int(value[0]), most, code == "MAX_REPEAT")
        case "AT":
            lines = flags & re.MULTILINE
            fact = {
                "AT_BEGINNING": LINE_START if lines else TEXT_START,
                "AT_END": LINE_END if lines else LAST_LINE_END,
                "AT_BEGINNING_STRING": TEXT_START,
                "AT_END_STRING": TEXT_END,
            }.get(str(value), WORD_BOUNDARY)
            return Assertion(fact, str(value) != "AT_NON_BOUNDARY")
    raise BadPattern(
        f"has {_REFUSED.get(code, code)}, which no automaton can match", "write it without"
    )


def _members(kind: str, value: Any) -> int:
    match kind:
        case "LITERAL":
            return 1 << int(value)
        case "RANGE":
            return (2 << int(value[1])) - (1 << int(value[0]))
        case "CATEGORY":
            return _category(str(value))
    return 0


@cache
def _category(name: str) -> int:
    letter = name.rpartition("_")[2][0]
    spelt = "\\" + (letter if "_NOT_" in name else letter.lower())
    return sum(1 << ord(each) for each in re.findall(spelt.encode(), bytes(range(256))))


def _byte(among: int, flags: int, *, negated: bool) -> Byte:
    if flags & re.IGNORECASE:
        letters = (among >> ord("A") | among >> ord("a")) % (1 << 26)
        among |= letters << ord("A") | letters << ord("a")
    return Byte(among ^ ANY_BYTE * negated)


def parts(node: Node) -> tuple[Node, ...]:
    """The nodes directly below one."""
    match node:
        case Row(items) | Choice(items):
            return items
    return (node.item,) if isinstance(node, Repeat) else ()


def lengths(node: Node) -> tuple[int, float]:
    """The fewest and the most bytes that a node can match."""
    below = [lengths(each) for each in parts(node)]
    match node:
        case Row():
            return sum(low for low, _ in below), sum(high for _, high in below)
        case Choice():
            return min(low for low, _ in below), max(high for _, high in below)
        case Repeat(_, least, most):
            ((low, high),) = below
            return low * least, high and most != 0 and high * (most or float("inf"))
    return (1, 1) if isinstance(node, Byte) else (0, 0)


def alphabet(node: Node) -> int:
    """Every byte that a match of a node may hold."""
    among = node.among if isinstance(node, Byte) else 0
    for each in parts(node):
        among |= alphabet(each)
    return among


def mirrored(node: Node) -> Any:
    """The node that matches the same texts read backwards. Contexts have no direction."""
    match node:
        case Row(items):
            return Row(tuple(map(mirrored, items[::-1])))
        case Choice(options):
            return Choice(tuple(map(mirrored, options)))
        case Repeat(item, least, most, greedy):
            return Repeat(mirrored(item), least, most, greedy)
    return node


def columns_for(sets: Iterable[int]) -> tuple[list[int], list[int]]:
    """Each byte's column, and a byte of each column. No set tells two bytes of a column apart."""
    groups = [ANY_BYTE]
    for among in set(sets):
        groups = [part for group in groups for part in (group & among, group & ~among) if part]
    groups.sort()
    columns = [0] * 256
    for column, group in enumerate(groups):
        while group:
            columns[byte := group.bit_length() - 1] = column
            group ^= 1 << byte
    return columns, [group.bit_length() - 1 for group in groups]
