"""Builds the DFA that matches one regex from a given position, as a table for match.dfa_extend."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vyre.engines.regex import syntax as s
from vyre.engines.regex import unicode
from vyre.engines.regex.syntax import BadPattern
from vyre.engines.regex.unicode import CodePoints

FIRST_STATE = 256 + 64 + 4
"""The offset of the first state. The table's header holds a column for each byte, an offset for
each context, the column for the edge of the text, and three words for decoding UTF-8.
"""
MAX_RANGES = 1 << 16
MAX_NODES = 100_000
MAX_WORK = 5_000_000
"""The most steps that building one DFA may take. This many take a few seconds."""

_MATCH, _BYTE, _ASSERT, _SPLIT, _ENTER, _LEAVE = range(6)


def _too_large() -> BadPattern:
    fix = "shorten its counted repeats, or keep what they repeat apart from what comes before them"
    return BadPattern("needs too large an automaton", fix)


class _Nfa:
    """A Thompson NFA. The branches of each split are in the order that backtracking tries them."""

    def __init__(self, tree: s.Node, classes: Mapping[CodePoints, int]) -> None:
        """`classes` maps each set of characters to a mask of its classes, which are symbols 256
        up.
        """
        self._classes = classes
        self.nodes: list[tuple[Any, ...]] = [(_MATCH,)]
        self.work = 0
        # No loop leads back to this node, so only a run that has read nothing is in its state.
        self.start = self._add(_SPLIT, self._build(tree, 0))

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
            case s.Byte(among):
                return self._add(_BYTE, among, after)
            case s.Character(among, points):
                return self._add(_BYTE, among | self._classes[points] << 256, after)
            case s.Assertion(fact, holds):
                return self._add(_ASSERT, fact, holds, after)
            case s.Alternation(options):
                return self._add(_SPLIT, *[self._build(option, after) for option in options])
            case s.Repeat():
                return self._repeat(node, after)
        for item in reversed(node.items):
            after = self._build(item, after)
        return after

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

    def closure(self, threads: tuple[int, ...], context: int) -> Iterator[tuple[Any, ...]]:
        """Yields the byte nodes and the match node that the threads can reach, in priority order.

        Each thread carries the number of enclosing loops whose current iteration has consumed
        nothing.
        """
        seen, stack = set(), [(thread, 0) for thread in reversed(threads)]
        while stack:
            if (item := stack.pop()) in seen:
                continue
            seen.add(item)
            self.work += 1
            node, empty = self.nodes[item[0]], item[1]
            if node[0] == _SPLIT:
                stack += [(way, empty) for way in node[:0:-1]]
            elif node[0] == _ASSERT:
                stack += [(node[3], empty)] * (bool(context & node[1]) == node[2])
            elif node[0] == _ENTER:
                stack.append((node[1], empty + 1))
            elif node[0] == _LEAVE:
                stack.append((node[2], empty - 1) if empty else (node[1], 0))
            else:
                yield node


def anchored_table(
    tree: s.Node, *, longest: bool, word_characters: CodePoints | None = None
) -> NDArray[np.uint32]:
    """Returns the table of a regex's DFA.

    The last match that the DFA reports is the longest one if `longest` is set, and otherwise the
    one that backtracking finds first. If `word_characters` is given, the DFA can also decode UTF-8,
    and word boundaries treat those non-ASCII characters as part of a word.
    """
    decodes = word_characters is not None
    wanted = (*dict.fromkeys(each.points for each in s.characters(tree)), word_characters)
    point_sets = tuple(points for points in wanted if points is not None)
    starts, classes, masks = unicode.partition(point_sets)
    nfa = _Nfa(tree, dict(zip(point_sets, masks, strict=True)))
    sets = {node[1] for node in nfa.nodes if node[0] == _BYTE}
    class_count = int(classes.max()) + 1 if decodes else 0
    columns, samples = s.columns_for(sets, 256 + class_count)
    columns_of = {
        among: [k for k, symbol in enumerate(samples) if among >> symbol & 1] for among in sets
    }
    facts = sum({node[1] for node in nfa.nodes if node[0] == _ASSERT})
    contexts, edge = sorted({context & facts for context in range(64)}), len(samples)
    width = edge + 1 + decodes
    offsets = [contexts.index(context & facts) * width for context in range(64)]
    states = _states(nfa, contexts, columns_of, edge + 1, longest=longest, decodes=decodes)
    if not decodes:
        return np.array([*columns, *offsets, edge, 0, 0, 0, *states], np.uint32)
    if len(starts) > MAX_RANGES:
        raise _too_large()
    values = [2 * columns[256 + k] + (masks[-1] >> k & 1) for k in range(class_count)]
    ranges = np.stack([starts, np.array(values)[classes]], axis=1).astype(np.uint32)
    ranges[0, 0] = 0
    header = [*columns[:256], *offsets, edge, edge + 1, len(ranges), FIRST_STATE + len(states)]
    return np.append(np.array(header + states, np.uint32), ranges)


def _states(
    nfa: _Nfa,
    contexts: list[int],
    columns_of: Mapping[int, list[int]],
    columns: int,
    *,
    longest: bool,
    decodes: bool,
) -> list[int]:
    """Runs the subset construction, and returns the transitions of all states.

    With `decodes`, each state has an extra column for the continuation bytes of a character.
    """
    words, width = list[int](), columns + decodes
    waiting: list[tuple[int, ...]] = [(nfa.start,)]
    places = {(): 0, waiting[0]: FIRST_STATE}
    for threads in waiting:
        for context in contexts:
            following: list[dict[int, None]] = [{} for _ in range(columns)]
            matched = False
            for node in nfa.closure(threads, context):
                if node[0] == _BYTE:
                    nfa.spend(len(columns_of[node[1]]))
                    for column in columns_of[node[1]]:
                        following[column][node[2]] = None
                    continue
                matched = True
                if not longest:
                    break
            for targets in following:
                if (key := tuple(sorted(targets) if longest else targets)) not in places:
                    places[key] = FIRST_STATE + len(waiting) * len(contexts) * width
                    waiting.append(key)
                words.append(places[key] << 1 | matched)
            if decodes:
                # Inside a character a run keeps its state, but no match may start.
                words.append(0 if threads is waiting[0] else places[threads] << 1)
            nfa.spend(columns)
    return words
