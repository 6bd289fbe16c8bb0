"""Builds tables for match.dfa_search, including the Aho-Corasick automaton for literals."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from operator import itemgetter

import numpy as np
from numpy.typing import ArrayLike, NDArray

Table = NDArray[np.uint32]
Found = tuple[tuple[int, int], ...]
"""The number and the length of each pattern that ends in a state."""

_MATCHES = 1 << 31


def scan_table(columns: ArrayLike, rows: ArrayLike, found: Mapping[int, Found]) -> Table:
    """Returns the table of a DFA whose start state is 0."""
    following = np.asarray(rows, np.uint32)
    count, width = len(following), following.shape[1] + 1
    lists: list[int] = []
    places: dict[Found, int] = {}
    for matches in found.values():
        if matches not in places:
            places[matches] = 256 + count * width + len(lists)
            lists += [len(matches), *(number for match in matches for number in match)]
    table = np.zeros(256 + count * width + len(lists), np.uint32)
    table[:256], table[256 + count * width :] = np.asarray(columns) + 1, lists
    body = table[256 : 256 + count * width].reshape(count, width)
    body[[*found], 0] = [places[matches] for matches in found.values()]
    entries = (
        256 + width * np.arange(count, dtype=np.uint32) + np.uint32(_MATCHES) * (body[:, 0] > 0)
    )
    body[:, 1:] = entries[following]
    return table


def literal_table(
    prefixes: Sequence[bytes], reports: Sequence[tuple[int, int]], *, ignore_case: bool
) -> Table:
    """Returns the Aho-Corasick automaton that reads backward and finds where each prefix starts.

    `reports` has the number and the whole length of each one's literal. Those that start together
    are reported in order of length and number. The trie is built one level at a time. With
    `ignore_case`, the prefixes must be in lower case.
    """
    literals = [prefix[::-1] for prefix in prefixes]
    pool = np.frombuffer(b"".join(literals), np.uint8)
    lengths = np.array([len(literal) for literal in literals])
    starts, uses = np.cumsum(lengths) - lengths, np.bincount(pool, minlength=256)
    # Common bytes get neighbouring columns, so that a row's hot entries share a line of the cache.
    columns = (np.argsort(np.argsort(-uses, kind="stable")) + 1) * (uses > 0)
    width = int(columns.max()) + 1
    if ignore_case:
        columns = columns[[*bytes(range(256)).lower()]]
    levels, reached, count = [], np.zeros(len(literals), np.int64), 1
    for depth in range(lengths.max()):
        going = np.flatnonzero(lengths > depth)
        edges, which = np.unique(
            reached[going] * width + columns[pool[starts[going] + depth]], return_inverse=True
        )
        reached[going], count = count + which, count + len(edges)
        levels.append(edges)
    rows, fallbacks, first = np.zeros((count, width), np.uint32), np.zeros(count, np.int64), 1
    ending = np.bincount(reached, minlength=count) > 0
    for edges in levels:
        # Until an edge is set, its cell holds where the parent's longest suffix would go.
        states = np.arange(first, first := first + len(edges))
        fallbacks[states] = rows.flat[edges]
        rows.flat[edges] = states
        rows[states] = rows[fallbacks[states]]
        ending[states] |= ending[fallbacks[states]]
    own = defaultdict(list)
    for report, state in zip(reports, reached.tolist(), strict=True):
        own[state].append(report)
    found: dict[int, Found] = {}
    for state, fallback in zip(
        np.flatnonzero(ending).tolist(), fallbacks[ending].tolist(), strict=True
    ):
        together = (*own.get(state, ()), *found.get(fallback, ()))
        found[state] = tuple(sorted(together, key=itemgetter(1, 0), reverse=True))
    return scan_table(columns, rows, found)
