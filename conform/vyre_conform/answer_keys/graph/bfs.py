"""A queue of nodes."""

from vyre_conform.cases import graphs
from vyre_conform.reference import Lanes


def reference(offsets: Lanes, targets: Lanes, sources: Lanes) -> object:
    if fault := graphs.first_fault(offsets, targets, sources):
        return fault
    found = graphs.depths(offsets, targets, sources.tolist())
    return [found.get(node, 0xFFFFFFFF) for node in range(len(offsets) - 1)]


def valid(offsets: Lanes, targets: Lanes, sources: Lanes) -> list[Lanes]:
    return graphs.random_graph(targets)
