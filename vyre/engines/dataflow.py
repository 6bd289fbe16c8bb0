"""Dataflow analysis on a graph: which sources reach which sinks, and gen/kill problems."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vyre import ops
from vyre.array import Array, asarray
from vyre.calls.host_values import Operand, host_value
from vyre.errors import TooLarge, VyreError
from vyre.ir import Type

_SOURCES_AT_ONCE = 1024


class Dataflow:
    """A directed graph in CSR form, on which dataflow problems are solved.

    Node n has edges to `targets[offsets[n]:offsets[n + 1]]`. Raises VyreError if the two arrays do
    not describe such a graph.
    """

    def __init__(self, offsets: Operand, targets: Operand) -> None:
        self._offsets, self._targets = asarray(offsets, np.int64), asarray(targets, np.uint32)
        # A search with no sources validates the graph, and returns a depth for each node.
        self._nodes = len(ops.graph.bfs(self._offsets, self._targets, []).numpy())

    def __repr__(self) -> str:
        return f"<Dataflow of {self._nodes:,} nodes>"

    def run(
        self,
        sources: Operand,
        sinks: Operand,
        sanitizers: Operand = (),
        max_depth: int | None = None,
    ) -> NDArray[np.int64]:
        """Returns a sorted row (source, sink, depth) for each source and each sink it reaches.

        `sources`, `sinks` and `sanitizers` hold node numbers. A depth is the fewest edges between
        the two nodes, and only paths of at most `max_depth` edges count. A path may end at a
        sanitizer, but never continues past one. Raises VyreError for a number that is not a node.
        """
        starts = np.flatnonzero(self._mask(sources, "sources"))
        is_sink, graph = (
            self._mask(sinks, "sinks"),
            self._without(self._mask(sanitizers, "sanitizers")),
        )
        batches = (
            starts[at : at + _SOURCES_AT_ONCE]
            for at in range(0, max(len(starts), 1), _SOURCES_AT_ONCE)
        )
        reached = (rows for batch in batches for rows in _reached(graph, batch, max_depth))
        return np.concatenate([rows[is_sink[rows[:, 1]]] for rows in reached])

    def solve(self, gen: Operand, kill: Operand) -> tuple[NDArray[Any], NDArray[Any]]:
        """Returns the facts that enter each node and the facts that leave it, at the least
        fixpoint.

        `gen` and `kill` have a row for each node, which holds either one bool for each fact or U32
        words with one bit for each fact. The facts that leave a node are `gen | (entering &
        ~kill)`, and everything that leaves its predecessors enters it. Raises VyreError if the
        shapes do not match the graph.
        """
        made, ended = host_value(gen, "gen"), host_value(kill, "kill")
        if made.array.shape != ended.array.shape or made.array.shape[:1] != (self._nodes,):
            problem = f"gen and kill have the shapes {made.array.shape} and {ended.array.shape}"
            raise VyreError(problem, f"give both a row for each of the {self._nodes} nodes")
        type = Type.BOOL if made.dtype == np.bool else Type.U32
        gens, kills = made.converted(type, "gen"), ended.converted(type, "kill")
        words = [_packed(each) if type is Type.BOOL else each for each in (gens, kills)]
        entering = ops.graph.propagate(self._offsets, self._targets, words[0], words[1]).numpy()
        if type is Type.BOOL:
            bits = np.unpackbits(
                entering.view(np.uint8), axis=1, count=gens[:1].size, bitorder="little"
            )
            entering = bits.astype(bool).reshape(gens.shape)
        return entering, gens | entering & ~kills

    def _mask(self, nodes: Operand, what: str) -> NDArray[np.bool]:
        listed = sorted(nodes) if isinstance(nodes, set | frozenset) else nodes
        if (given := host_value(listed, what)).dtype == np.bool:
            raise VyreError(f"{what} is a mask", "pass the nodes' numbers, as np.flatnonzero gives")
        numbers = given.converted(Type.I64, what)
        if ((numbers < 0) | (numbers >= self._nodes)).any():
            raise VyreError(
                f"{what} holds a number that is not a node", f"use 0 to {self._nodes - 1}"
            )
        return np.bincount(numbers.ravel(), minlength=self._nodes) > 0

    def _without(self, cut: NDArray[np.bool]) -> tuple[Array, Array]:
        """Returns the graph without the edges that leave the nodes marked in `cut`."""
        if not cut.any():
            return self._offsets, self._targets
        degrees = np.diff(self._offsets.numpy().ravel())
        targets = ops.collection.filter(self._targets, np.repeat(~cut, degrees))
        return asarray(np.cumsum(np.append(0, degrees * ~cut))), targets


def _packed(facts: NDArray[np.bool]) -> NDArray[np.uint32]:
    rows = facts.reshape(len(facts), facts[:1].size)
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 32)))
    return np.packbits(padded, axis=1, bitorder="little").view(np.uint32)


def _reached(
    graph: tuple[Array, Array], sources: NDArray[Any], max_depth: int | None
) -> Iterator[NDArray[np.int64]]:
    """Yields the reachability rows, halving the set of sources until their rows fit a binding."""
    try:
        yield ops.graph.reachability(*graph, sources, max_depth).numpy()
    except TooLarge:
        if len(sources) < 2:
            raise
        for half in np.array_split(sources, 2):
            yield from _reached(graph, half, max_depth)
