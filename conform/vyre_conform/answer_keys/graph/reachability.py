"""A search from each source."""

from vyre_conform.cases import graphs
from vyre_conform.reference import Lanes


def reference(offsets: Lanes, targets: Lanes, sources: Lanes, max_depth: int) -> object:
    return graphs.first_fault(offsets, targets, sources) or [
        (source, node, depth)
        for source in sorted({*sources.tolist()})
        for node, depth in sorted(graphs.depths(offsets, targets, [source]).items())
        if depth <= max_depth
    ]


def valid(offsets: Lanes, targets: Lanes, sources: Lanes, max_depth: int) -> list[Lanes]:
    return graphs.random_graph(targets)
