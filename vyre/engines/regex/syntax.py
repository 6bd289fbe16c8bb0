"""The syntax tree of a regular expression."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from vyre.engines.regex.unicode import CodePoints

MAX_LENGTH = 100_000
FACTS = 9
WORD_BOUNDARY, LINE_START, LINE_END, TEXT_START, TEXT_END, LAST_LINE_END = (
    1 << k for k in range(6)
)
FIRST_BYTE, AFTER_NEWLINE, BEFORE_NEWLINE = (1 << k for k in range(6, FACTS))
"""The bits of a context, as match.nfa_extend computes them. The last three know no BOM or CRLF."""
ANY_BYTE = (1 << 256) - 1
HIGH_BYTES = ANY_BYTE >> 0x80 << 0x80


class BadPattern(Exception):
    """A pattern cannot be compiled. `problem` continues a sentence that starts with its name.

    Only `detail` may quote the pattern, so that it can be left out when the pattern is secret.
    """

    def __init__(self, problem: str, fix: str, detail: str = "") -> None:
        super().__init__(problem, fix, detail)
        self.problem, self.fix, self.detail = problem, fix, detail


class Decoding(IntEnum):
    """How a regex's automaton reads the data: as bytes, as decoded UTF-8, or both.

    The two differ only at multi-byte characters, which binary data contains by chance.
    """

    BYTES = 0
    TEXT_ONLY = 1
    """For a regex that excludes certain characters, and must not match their bytes instead."""
    TEXT = 2
    """As text. Where that finds nothing and the data is binary, as bytes."""
    SIGNATURE = 3
    """As bytes. Where that finds nothing and the data is not binary, as text."""
    BYTES_OR_TEXT = 4
    """As bytes. Where that finds nothing, as text. For a regex that names bytes and characters."""


@dataclass(frozen=True)
class Byte:
    """Matches one byte. `among` has a bit set for each byte that matches."""

    among: int


@dataclass(frozen=True)
class Character:
    """Matches one byte in `among`, or one multi-byte character in `points`."""

    among: int
    points: CodePoints
    spelling: bytes = b""
    """For a literal character, the bytes that match it when the data is not decoded."""


@dataclass(frozen=True)
class Assertion:
    """Matches the empty string where the context bit `fact` equals `holds`."""

    fact: int
    holds: bool = True


@dataclass(frozen=True)
class Concat:
    """Matches each item in turn."""

    items: tuple["Node", ...]


@dataclass(frozen=True)
class Alternation:
    """Matches one of the options. Earlier ones are preferred."""

    options: tuple["Node", ...]


@dataclass(frozen=True)
class Repeat:
    """Matches an item `least` to `most` times. A `most` of None means no limit."""

    item: "Node"
    least: int
    most: int | None
    greedy: bool = True


Node = Byte | Character | Assertion | Concat | Alternation | Repeat


def is_utf8(data: bytes) -> bool:
    """Returns whether the bytes are valid UTF-8."""
    return data.isascii() or data.decode(errors="ignore").encode() == data


def parts(node: Node) -> tuple[Node, ...]:
    """Returns the children of a node."""
    match node:
        case Concat(items) | Alternation(items):
            return items
    return (node.item,) if isinstance(node, Repeat) else ()


def lengths(node: Node) -> tuple[int, float]:
    """Returns the fewest and the most bytes that a node can match."""
    below = [lengths(each) for each in parts(node)]
    match node:
        case Concat():
            return sum(low for low, _ in below), sum(high for _, high in below)
        case Alternation():
            return min(low for low, _ in below), max(high for _, high in below)
        case Repeat(_, least, most):
            ((low, high),) = below
            return low * least, high and most != 0 and high * (most or float("inf"))
        case Character():
            return 1, 4
    return (1, 1) if isinstance(node, Byte) else (0, 0)


def alphabet(node: Node) -> int:
    """Returns the mask of every byte that a match of the node may contain."""
    among = node.among if isinstance(node, Byte) else 0
    for each in parts(node):
        among |= alphabet(each)
    return among


def characters(node: Node) -> list[Character]:
    """Returns every Character in a tree."""
    if isinstance(node, Character):
        return [node]
    return [each for part in parts(node) for each in characters(part)]


def is_greedy(node: Node) -> bool:
    """Returns whether a tree has no lazy repeat."""
    return (not isinstance(node, Repeat) or node.greedy) and all(map(is_greedy, parts(node)))


def undecoded(node: Node) -> Node:
    """Returns the equivalent node for data that is read as bytes."""
    match node:
        case Concat(items) | Alternation(items):
            return type(node)(tuple(map(undecoded, items)))
        case Repeat(item, least, most, greedy):
            return Repeat(undecoded(item), least, most, greedy)
        case Character(among, _, spelling):
            spelt = Concat(tuple(Byte(1 << byte) for byte in spelling))
            if not spelling:
                return Byte(among)
            return Alternation((Byte(among), spelt)) if among else spelt
    return node


def mirrored(node: Node) -> Any:
    """Returns the node that matches the reversed texts. Assertions are the same in both
    directions.
    """
    match node:
        case Concat(items):
            return Concat(tuple(map(mirrored, items[::-1])))
        case Alternation(options):
            return Alternation(tuple(map(mirrored, options)))
        case Repeat(item, least, most, greedy):
            return Repeat(mirrored(item), least, most, greedy)
        case Character(among, points, spelling):
            return Character(among, points, spelling[::-1])
    return node


def columns_for(sets: Iterable[int]) -> tuple[list[int], list[int]]:
    """Groups the bytes into columns, so that no set distinguishes two bytes of one column.

    Returns each byte's column, and one byte of each column.
    """
    groups = [ANY_BYTE]
    for among in set(sets):
        groups = [part for group in groups for part in (group & among, group & ~among) if part]
    groups.sort()
    columns = [0] * 256
    for column, group in enumerate(groups):
        while group:
            columns[symbol := group.bit_length() - 1] = column
            group ^= 1 << symbol
    return columns, [group.bit_length() - 1 for group in groups]
