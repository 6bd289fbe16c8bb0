"""Regular expressions as trees."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from vyre.engines.regex.unicode import CodePoints

MAX_LENGTH = 100_000
WORD_BOUNDARY, LINE_START, LINE_END, TEXT_START, TEXT_END, LAST_LINE_END = (
    1 << k for k in range(6)
)
"""The bits of a context, as match.dfa_extend computes them."""
ANY_BYTE = (1 << 256) - 1


class BadPattern(Exception):
    """Why a pattern cannot be compiled, as words to follow its name, and the fix.

    Only `detail` may quote the pattern, so that it can be left out when the pattern is secret.
    """

    def __init__(self, problem: str, fix: str, detail: str = "") -> None:
        super().__init__(problem, fix, detail)
        self.problem, self.fix, self.detail = problem, fix, detail


class Reading(IntEnum):
    """How a regex's automaton reads the data: a byte at a time, decoded as UTF-8, or both ways.

    The two ways differ only at characters of several bytes, which binary data holds by chance.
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
    """One byte out of a set, which has a bit for each."""

    among: int


@dataclass(frozen=True)
class Character:
    """One byte out of `among`, or one character of several bytes out of `points`."""

    among: int
    points: CodePoints
    spelling: bytes = b""
    """For a literal character, the bytes that match it when the data is not decoded."""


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


Node = Byte | Character | Assertion | Row | Choice | Repeat


def is_utf8(data: bytes) -> bool:
    """Whether some bytes are valid UTF-8."""
    return data.isascii() or data.decode(errors="ignore").encode() == data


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
        case Character():
            return 1, 4
    return (1, 1) if isinstance(node, Byte) else (0, 0)


def alphabet(node: Node) -> int:
    """Every byte that a match of a node may hold."""
    among = node.among if isinstance(node, Byte) else 0
    for each in parts(node):
        among |= alphabet(each)
    return among


def characters(node: Node) -> list[Character]:
    """Every Character in a tree."""
    if isinstance(node, Character):
        return [node]
    return [each for part in parts(node) for each in characters(part)]


def undecoded(node: Node) -> Node:
    """The node that matches data which is read a byte at a time."""
    match node:
        case Row(items) | Choice(items):
            return type(node)(tuple(map(undecoded, items)))
        case Repeat(item, least, most, greedy):
            return Repeat(undecoded(item), least, most, greedy)
        case Character(among, _, spelling):
            spelt = Row(tuple(Byte(1 << byte) for byte in spelling))
            return Choice((Byte(among), spelt)) if spelling else Byte(among)
    return node


def mirrored(node: Node) -> Any:
    """The node that matches the same texts read backwards. Contexts have no direction."""
    match node:
        case Row(items):
            return Row(tuple(map(mirrored, items[::-1])))
        case Choice(options):
            return Choice(tuple(map(mirrored, options)))
        case Repeat(item, least, most, greedy):
            return Repeat(mirrored(item), least, most, greedy)
        case Character(among, points, spelling):
            return Character(among, points, spelling[::-1])
    return node


def columns_for(sets: Iterable[int], symbols: int = 256) -> tuple[list[int], list[int]]:
    """Each symbol's column, and a symbol of each column. No set splits a column.

    The first 256 symbols are the bytes.
    """
    groups = [(1 << symbols) - 1]
    for among in set(sets):
        groups = [part for group in groups for part in (group & among, group & ~among) if part]
    groups.sort()
    columns = [0] * symbols
    for column, group in enumerate(groups):
        while group:
            columns[symbol := group.bit_length() - 1] = column
            group ^= 1 << symbol
    return columns, [group.bit_length() - 1 for group in groups]
