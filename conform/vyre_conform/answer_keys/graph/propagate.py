"""A worklist solver."""

import numpy as np

from vyre_conform.cases import graphs
from vyre_conform.reference import Lanes


def reference(offsets: Lanes, targets: Lanes, gen: Lanes, kill: Lanes) -> object:
    if fault := graphs.first_fault(offsets, targets, targets[:0]):
        return fault
    nodes = max(len(offsets) - 1, 0)
    size = gen.nbytes // nodes if nodes else 0
    made, ended = (
        [int.from_bytes(row) for row in each.reshape(nodes, size // 4)] if nodes else []
        for each in (gen, kill)
    )
    facts, waiting = [0] * nodes, set(range(nodes))
    while waiting:
        node = waiting.pop()
        leaving = made[node] | facts[node] & ~ended[node]
        for target in targets[offsets[node] : offsets[node + 1]].tolist():
            if leaving & ~facts[target]:
                facts[target] |= leaving
                waiting.add(target)
    return b"".join(each.to_bytes(size) for each in facts).ljust(gen.nbytes, b"\0")


def valid(offsets: Lanes, targets: Lanes, gen: Lanes, kill: Lanes) -> list[Lanes]:
    offsets, targets, _ = graphs.random_graph(targets)
    words = 2 * (len(offsets) - 1)
    return [offsets, targets, np.resize(gen & gen >> 7 & gen >> 13, words), np.resize(kill, words)]
