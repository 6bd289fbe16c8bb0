"""Builds the NFA that matches one regex from a given position, as a table for match.nfa_extend.

The table grows with the length of the regex with its repeats written out, never exponentially.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import groupby
from operator import or_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vyre.engines.regex import syntax as s
from vyre.engines.regex import unicode
from vyre.engines.regex.syntax import BadPattern
from vyre.engines.regex.unicode import CodePoints

START, REST = 2, 3
"""The states in which a run can start: before the whole regex, and before its last items. The two
words before them say where the ranges for decoding UTF-8 are.
"""
MAX_RANGES = 1 << 16
MAX_NODES = 100_000
MAX_EDGES = 2048
"""The most edges of one state that match.nfa_extend follows."""
MAX_WORK = 2_000_000
"""The most steps that building one NFA may take. This many take a few seconds."""

_MATCH, _BYTE, _ASSERT, _SPLIT, _ENTER, _LEAVE = range(6)
_TRIE_DEPTH = 16
_FIRST_CLASS = 257
"""The symbols are the bytes, the edge of the text, and then the classes of characters."""
_DECISIVE = 1 << 2 * s.FACTS


class _Edge(NamedTuple):
    """Reads one of the `symbols` and goes to a node. A match has every symbol, and no node."""

    symbols: int
    target: int | None
    guard: int
    """The facts that the context must have, and above them those that it must lack."""


def _too_large() -> BadPattern:
    return BadPattern(
        "needs too large an automaton",
        "shorten its counted repeats, or split it into several regexes",
    )


class _Nfa:
    """A Thompson NFA. The branches of each split are in the order that backtracking tries them."""

    def __init__(self, tree: s.Node, rest: int, classes: Mapping[CodePoints, int]) -> None:
        """`classes` maps each set of characters to a mask of its classes."""
        self._classes = classes
        self.nodes: list[tuple[Any, ...]] = [(_MATCH,)]
        self.work = 0
        items = tree.items if isinstance(tree, s.Concat) else (tree,)
        middle = self._build(s.Concat(items[len(items) - rest :]), 0)
        first = self._build(s.Concat(items[: len(items) - rest]), middle)
        self.entries = [self._add(_SPLIT, first), self._add(_SPLIT, middle)]

    def _add(self, *node: object) -> int:
        if len(self.nodes) >= MAX_NODES:
            raise _too_large()
        self.nodes.append(node)
        return len(self.nodes) - 1

    def spend(self, steps: int) -> None:
        self.work += steps
        if self.work > MAX_WORK:
            raise _too_large()

    def _build(self, node: s.Node, after: int) -> int:
        self.spend(1)
        match node:
            case s.Byte() | s.Character():
                return self._add(_BYTE, self._symbols(node), after)
            case s.Assertion(fact, holds):
                return self._add(_ASSERT, fact, holds, after)
            case s.Alternation(options):
                return self._choice([*map(_flattened, options)], after, _TRIE_DEPTH)
            case s.Repeat():
                return self._repeat(node, after)
        for item in reversed(node.items):
            after = self._build(item, after)
        return after

    def _symbols(self, node: s.Byte | s.Character) -> int:
        classes = self._classes[node.points] if isinstance(node, s.Character) else 0
        return node.among | classes << _FIRST_CLASS

    def _first_symbols(self, items: Sequence[s.Node]) -> int:
        """Returns the symbols with which some items can start, or all if they can be empty."""
        found = 0
        for item in items:
            found |= self._starting(item)
            if s.lengths(item)[0]:
                return found
        return -1

    def _starting(self, node: s.Node) -> int:
        match node:
            case s.Byte() | s.Character():
                return self._symbols(node)
            case s.Assertion():
                return 0
            case s.Repeat():
                return self._starting(node.item)
            case s.Alternation(options):
                return reduce(or_, map(self._starting, options), 0)
        return self._first_symbols(node.items)

    def _choice(self, options: list[tuple[s.Node, ...]], after: int, depth: int) -> int:
        """Builds options as a trie, so that a long list of words leaves a run few threads.

        An option may join an earlier one only past options that cannot start as it does.
        """
        branches: list[tuple[int, list[tuple[s.Node, ...]]]] = []
        joinable = dict[int, list[tuple[s.Node, ...]]]()
        for option in _with_assertions_shared(options) if depth else options:
            head = option[0] if option and depth else None
            symbols = self._symbols(head) if isinstance(head, s.Byte | s.Character) else None
            if symbols in joinable:
                joinable[symbols].append(option)
                continue
            first = self._first_symbols(option)
            joinable = {each: group for each, group in joinable.items() if not each & first}
            branches.append((first, members := [option]))
            if symbols is not None:
                joinable[symbols] = members
        ways = [
            self._add(_BYTE, symbols, self._choice([each[1:] for each in group], after, depth - 1))
            if len(group) > 1
            else self._build(s.Concat(group[0]), after)
            for symbols, group in branches
        ]
        return self._add(_SPLIT, *ways)

    def _repeat(self, node: s.Repeat, after: int) -> int:
        rest, may_be_empty = after, not s.lengths(node.item)[0]
        for _ in range(1 if node.most is None else node.most - node.least):
            split = self._add()
            again = split if node.most is None else rest
            # As in Python, an iteration that consumes nothing ends the loop.
            body = self._build(
                node.item, self._add(_LEAVE, again, after) if may_be_empty else again
            )
            body = self._add(_ENTER, body) if may_be_empty else body
            self.nodes[rest := split] = (_SPLIT, *((body, after) if node.greedy else (after, body)))
        for _ in range(node.least):
            rest = self._build(node.item, rest)
        return rest

    def edges(self, origin: int, *, longest: bool) -> Iterator[_Edge]:
        """Yields an edge for each byte node or match that a node leads to, in order of priority.

        Each path carries its guard, and the number of enclosing loops whose current iteration has
        consumed nothing.
        """
        seen, stack = set(), [(origin, 0, 0)]
        while stack:
            at, empty, guard = path = stack.pop()
            if path in seen or (at, empty, 0) in seen or guard & guard >> s.FACTS:
                continue
            seen.add(path)
            self.spend(1)
            node = self.nodes[at]
            if node[0] == _BYTE:
                yield _Edge(node[1], node[2], guard)
            elif node[0] == _SPLIT:
                stack += [(way, empty, guard) for way in node[:0:-1]]
            elif node[0] == _ASSERT:
                stack.append((node[3], empty, guard | node[1] << s.FACTS * (not node[2])))
            elif node[0] == _ENTER:
                stack.append((node[1], empty + 1, guard))
            elif node[0] == _LEAVE:
                stack.append((node[2], empty - 1, guard) if empty else (node[1], 0, guard))
            else:
                yield _Edge(-1, None, guard)
                if not (guard or longest):
                    return


def _with_assertions_shared(options: list[tuple[s.Node, ...]]) -> Iterator[tuple[s.Node, ...]]:
    r"""Yields the options with neighbours such as `\ba|\bb` joined as `\b(?:a|b)`."""
    for head, group in groupby(options, lambda option: option[:1]):
        members = [*group]
        if len(members) > 1 and head and isinstance(head[0], s.Assertion):
            yield head[0], s.Alternation(tuple(s.Concat(each[1:]) for each in members))
        else:
            yield from members


def _flattened(node: s.Node) -> tuple[s.Node, ...]:
    if isinstance(node, s.Concat):
        return tuple(each for item in node.items for each in _flattened(item))
    return (node,)


def nfa_table(
    tree: s.Node, *, longest: bool, rest: int = 0, word_characters: CodePoints | None = None
) -> NDArray[np.uint32]:
    """Returns the table of a regex's NFA, whose state REST is before the last `rest` items.

    The last match that a run reports is the longest one if `longest` is set, and otherwise the one
    that backtracking finds first. If `word_characters` is given, the NFA can also decode UTF-8, and
    word boundaries treat those non-ASCII characters as part of a word.
    """
    wanted = (*dict.fromkeys(each.points for each in s.characters(tree)), word_characters)
    point_sets = tuple(points for points in wanted if points is not None)
    starts, classes, masks = unicode.partition(point_sets)
    if len(starts) > MAX_RANGES:
        raise _too_large()
    nfa = _Nfa(tree, rest, dict(zip(point_sets, masks, strict=True)))
    class_count = int(classes.max()) + 1
    body = _body(nfa, _FIRST_CLASS + class_count, longest=longest)
    if word_characters is None:
        return np.array([0, 0, *body], np.uint32)
    values = [2 * (_FIRST_CLASS + k) + (masks[-1] >> k & 1) for k in range(class_count)]
    ranges = np.stack([starts, np.array(values)[classes]], axis=1).astype(np.uint32)
    ranges[0, 0] = 0
    return np.append(np.array([len(ranges), START + len(body), *body], np.uint32), ranges)


def _body(nfa: _Nfa, symbols: int, *, longest: bool) -> list[int]:
    """Returns the words from START on: where each state's edges are, the edges, and their sets."""
    origins = [*nfa.entries, *dict.fromkeys(node[2] for node in nfa.nodes if node[0] == _BYTE)]
    states = {origin: START + k for k, origin in enumerate(origins)}
    bounds, edges = [START + len(origins) + 1], list[_Edge]()
    for origin in origins:
        edges += (own := dict.fromkeys(nfa.edges(origin, longest=longest)))
        if len(own) > MAX_EDGES:
            raise _too_large()
        bounds.append(bounds[0] + 3 * len(edges))
    set_words, arrivals = -(-symbols // 32), Counter(edge.target for edge in edges)
    sets = dict.fromkeys(edge.symbols for edge in edges)
    nfa.spend(len(sets) * set_words)
    places = {among: bounds[-1] + k * set_words for k, among in enumerate(sets)}
    words = bounds
    for among, target, guard in edges:
        # Only a state that several edges lead to can be reached twice in one step.
        decisive = not longest if target is None else arrivals[target] > 1
        words += (
            places[among],
            0 if target is None else states[target],
            guard | _DECISIVE * decisive,
        )
    return words + [among >> 32 * k & 0xFFFFFFFF for among in sets for k in range(set_words)]
