"""The graph ops, against SciPy."""

import numpy as np
import pytest

import vyre
from tests.support.arrays import same
from tests.support.graphs import power_law, scipy_depths
from vyre import ops

graph = ops.graph


def test_one_node_and_repeated_edges_and_loops(backend):
    assert graph.bfs(*graph.csr([], [], 1), [0]).tolist() == [0]
    offsets, targets = graph.csr(np.int64([0, 0, 1]), np.int64([1, 1, 1]), 2)
    assert (offsets.tolist(), targets.tolist()) == ([0, 2, 3], [1, 1, 1])
    assert graph.bfs(offsets, targets, 0).tolist() == [0, 1]
    assert graph.bfs(offsets, targets, []).tolist() == [0xFFFFFFFF] * 2


def test_a_power_law_graph(backend):
    offsets, targets = graph.csr(*power_law(20_000, 100_000), 20_000)
    sources = [19_000, 7, 19_000]
    same(
        graph.bfs(offsets, targets, sources), scipy_depths(offsets, targets, sources, min_only=True)
    )


@pytest.mark.slow
def test_a_path_of_100_000_nodes(device):
    order = np.random.default_rng(0).permutation(100_000)
    offsets, targets = graph.csr(order[:-1], order[1:], len(order))
    same(graph.bfs(offsets, targets, order[:1]), scipy_depths(offsets, targets, order[0]))


def test_a_hub_with_more_edges_than_a_loop_has_trips(device):
    leaves = np.arange(1, 300_000, dtype=np.uint32)
    depths = graph.bfs(np.append(0, np.full(300_000, len(leaves))), leaves, [0])
    same(depths, np.append(0, np.ones_like(leaves)).astype(np.uint32))


@pytest.mark.slow
@pytest.mark.parametrize("max_depth", [None, 0, 2])
def test_reachability_takes_each_source_alone(device, max_depth):
    offsets, targets = graph.csr(*power_law(60_000, 90_000), 60_000)
    sources = np.random.default_rng(0).integers(0, 300, 100)
    depths = scipy_depths(offsets, targets, np.unique(sources))
    rows, nodes = np.nonzero(depths <= (60_000 if max_depth is None else max_depth))
    expected = np.stack([np.unique(sources)[rows], nodes, depths[rows, nodes]], axis=1)
    same(graph.reachability(offsets, targets, sources, max_depth), expected)


@pytest.mark.parametrize(
    ("offsets", "targets", "sources", "words"),
    [
        ([0, 2, 1, 2], [0, 1], [0], "offsets do not rise"),
        ([1, 2], [0, 0], [0], "offsets do not rise"),
        ([0, 1], [0, 0], [0], "offsets do not rise"),
        ([0, 1 << 32], [], [0], "offsets do not rise"),
        ([0, 1], [1], [0], "a target"),
        ([0, 1], [-1], [0], "does not fit"),
        ([0, 0], [], [1], "a source"),
    ],
)
def test_a_malformed_graph_is_an_error(backend, offsets, targets, sources, words):
    for search in (graph.bfs, graph.reachability):
        with pytest.raises(vyre.VyreError, match=words):
            search(offsets, targets, sources)


def test_an_edge_that_leaves_the_graph_is_an_error(backend):
    with pytest.raises(vyre.DataError, match="offset 1"):
        graph.csr([0, 1], [1, 2], 2)


@pytest.mark.slow
def test_full_narrow_levels_and_then_a_hub_stay_within_the_loop_limit(lavapipe):
    levels, width = 95, 128
    hub, targets = levels * width, np.zeros(1 << 25, np.uint32)
    layers = targets[: hub * 256].reshape(levels, width, 256)
    layers[:] = (
        width * np.arange(1, levels + 1)[:, None, None]
        + np.arange(width)[:, None] // 32 * 32
        + np.arange(256) // 8
    )
    layers[-1] = hub
    depths = graph.bfs(np.append(np.arange(hub + 1) * 256, len(targets)), targets, np.arange(width))
    same(depths, np.arange(hub + 1, dtype=np.uint32) // width)
