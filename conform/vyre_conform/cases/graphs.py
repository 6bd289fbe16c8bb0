"""What the references of the graph searches share."""

from collections.abc import Iterable

import numpy as np

from vyre.ir.types import Lanes
from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Refused


def first_fault(offsets: Lanes, targets: Lanes, sources: Lanes) -> Refused | None:
    """Returns the lowest position, in any of the three arrays, at which a graph is malformed."""
    nodes, bounds = max(len(offsets) - 1, 0), offsets.tolist()
    faults = [
        at for each in (targets, sources) for at in np.flatnonzero(each >= nodes)[:1].tolist()
    ]
    for at, offset in enumerate(bounds):
        rises = bounds[at - 1] <= offset <= len(targets) if at else offset == 0
        if not rises or (at == nodes and offset != len(targets)):
            return Refused(min([at, *faults]))
    return Refused(min(faults)) if faults else None


def depths(offsets: Lanes, targets: Lanes, sources: Iterable[int]) -> dict[int, int]:
    """Returns the depth of each node that the sources reach."""
    found = dict.fromkeys(sources, 0)
    waiting = list(found)
    for node in waiting:
        for target in targets[offsets[node] : offsets[node + 1]].tolist():
            if target not in found:
                found[target] = found[node] + 1
                waiting.append(target)
    return found


def random_graph(noise: Lanes) -> list[Lanes]:
    """Returns a graph with an edge for each element of `noise`, a few hubs, and five sources."""
    rng, nodes = seeded(noise), len(noise) // 3 + 1
    starts = np.sort((rng.random(len(noise)) ** 3 * nodes).astype(np.int64))
    offsets = np.searchsorted(starts, np.arange(nodes + 1))
    return [
        offsets,
        rng.integers(0, nodes, len(noise)),
        (rng.random(5) ** 3 * nodes).astype(np.int64),
    ]
