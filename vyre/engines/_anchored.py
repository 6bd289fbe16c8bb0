"""The automaton that matches one regex from a given position, as a table for match.dfa_extend."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vyre.engines import _syntax as s
from vyre.engines._syntax import BadPattern

FIRST_STATE = 256 + 64 + 1
MAX_NODES = 100_000
MAX_WORK = 4_000_000
"""Steps of the construction, which take a few seconds."""

_MATCH, _BYTE, _ASSERT, _SPLIT, _ENTER, _LEAVE = range(6)


def _too_large() -> BadPattern:
    fix = "shorten its counted repeats, or keep what they repeat apart from what comes before them"
    return BadPattern("needs too large an automaton", fix)


class _Nfa:
    """Thompson's construction, with each split's ways in the order that backtracking tries them."""

    def __init__(self, tree: s.Node) -> None:
        self.nodes: list[tuple[Any, ...]] = [(_MATCH,)]
        self.work = 0
        self.start = self._build(tree, 0)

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
            case s.Assertion(fact, holds):
                return self._add(_ASSERT, fact, holds, after)
            case s.Choice(options):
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
            # As in Python, a turn that takes nothing is the last.
            body = self._build(
                node.item, self._add(_LEAVE, again, after) if may_be_empty else again
            )
            body = self._add(_ENTER, body) if may_be_empty else body
            self.nodes[rest := split] = (_SPLIT, *((body, after) if node.greedy else (after, body)))
        for _ in range(node.least):
            rest = self._build(node.item, rest)
        return rest

    def closure(self, threads: tuple[int, ...], context: int) -> Iterator[tuple[Any, ...]]:
        """The bytes and the match that threads can reach, best first.

        A thread also counts the loops around it whose turn has taken nothing so far.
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


def anchored_table(tree: s.Node, *, longest: bool) -> NDArray[np.uint32]:
    """Its farthest match is the longest one, or else the one that backtracking finds first."""
    nfa = _Nfa(tree)
    sets = {node[1] for node in nfa.nodes if node[0] == _BYTE}
    columns, samples = s.columns_for(sets)
    columns_of = {
        among: [k for k, byte in enumerate(samples) if among >> byte & 1] for among in sets
    }
    facts = sum({node[1] for node in nfa.nodes if node[0] == _ASSERT})
    contexts, width = sorted({context & facts for context in range(64)}), len(samples) + 1
    words = [
        *columns,
        *(contexts.index(context & facts) * width for context in range(64)),
        width - 1,
    ]
    waiting: list[tuple[int, ...]] = [(nfa.start,)]
    places = {(): 0, waiting[0]: FIRST_STATE}
    for threads in waiting:
        for context in contexts:
            following: list[dict[int, None]] = [{} for _ in range(width)]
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
            nfa.spend(width)
    return np.array(words, np.uint32)
