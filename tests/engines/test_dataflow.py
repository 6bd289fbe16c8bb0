"""Dataflow, against a plain worklist."""

import numpy as np
import pytest

import vyre
from tests.conftest import open_backend
from tests.support.graphs import power_law
from vyre import ops
from vyre.engines import Dataflow

NODES = 300
EDGES = power_law(NODES, 700)


def successors(node):
    return EDGES[1][EDGES[0] == node].tolist()


@pytest.mark.parametrize("max_depth", [None, 2])
@pytest.mark.parametrize("kind", [("reference",), ("lavapipe",), ("lavapipe", 1 << 18)], ids=str)
def test_paths_end_at_sanitizers(kind, max_depth):
    sources, sinks, sanitizers, expected = range(0, NODES, 2), range(0, NODES, 3), {6, 7, 8}, []
    for source in sources:
        depths, waiting = {source: 0}, [source]
        for node in waiting:
            fresh = (
                {*successors(node)} - depths.keys()
                if node not in sanitizers and depths[node] != max_depth
                else ()
            )
            depths |= dict.fromkeys(fresh, depths[node] + 1)
            waiting += fresh
        expected += [[source, sink, depths[sink]] for sink in sinks if sink in depths]
    with vyre.use(open_backend(*kind)):
        flow = Dataflow(*ops.graph.csr(*EDGES, NODES))
        assert flow.run(sources, sinks, sanitizers, max_depth).tolist() == expected
        assert flow.run([], sinks).shape == (0, 3)


def test_gen_and_kill_reach_the_least_fixpoint(backend):
    rng = np.random.default_rng(0)
    gen, kill = rng.random((NODES, 70)) < 0.01, rng.random((NODES, 70)) < 0.3
    expected, waiting = np.zeros_like(gen), set(range(NODES))
    while waiting:
        leaving = gen[node := waiting.pop()] | expected[node] & ~kill[node]
        waiting |= {each for each in successors(node) if (leaving & ~expected[each]).any()}
        expected[successors(node)] |= leaving
    entering, leaving = Dataflow(*ops.graph.csr(*EDGES, NODES)).solve(gen, kill)
    assert np.array_equal(entering, expected)
    assert np.array_equal(leaving, gen | expected & ~kill)


def test_mistakes(reference):
    flow = Dataflow([0, 1, 1], [1])
    for call in (
        lambda: Dataflow([0, 1], [1]),
        lambda: flow.run([0], [2]),
        lambda: flow.run([True, False], [1]),
        lambda: flow.solve([1], [1]),
    ):
        with pytest.raises(vyre.VyreError):
            call()
