"""Graphs, and SciPy's answers for them."""

import numpy as np
from scipy import sparse


def power_law(nodes, edges, seed=0):
    rng = np.random.default_rng(seed)
    return [(rng.random(edges) ** 4 * nodes).astype(np.uint32) for _ in range(2)]


def scipy_depths(offsets, targets, sources, **options):
    graph = sparse.csr_array(
        (np.ones(len(targets)), targets.astype(np.int32), offsets.astype(np.int32)),
        (len(offsets) - 1,) * 2,
    )
    found = sparse.csgraph.dijkstra(graph, indices=sources, unweighted=True, **options)
    return np.minimum(found, 0xFFFFFFFF).astype(np.uint32)
