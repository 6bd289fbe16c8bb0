"""The set of values that each point is given."""

import numpy as np

from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Lanes, Refused


def reference(points: Lanes, values: Lanes, offsets: Lanes, size: int) -> object:
    for k, offset in enumerate(offsets.tolist()):
        if not (offsets[k - 1] if k else 0) <= offset <= len(points):
            return Refused(k)
    given: list[set[bytes]] = [set() for _ in range(size)]
    for entry in range(*offsets[[0, -1]]) if len(offsets) else ():
        if not 0 <= points[entry] < size:
            return Refused(entry)
        given[points[entry]].add(values[entry].tobytes())
    wrong = [point for point, found in enumerate(given) if len(found) != 1]
    return Refused(wrong[0]) if wrong else b"".join(found.pop() for found in given)


def valid(points: Lanes, values: Lanes, offsets: Lanes, size: int) -> list[Lanes] | None:
    """Sections that agree, and cover the set if they are enough. The first entry is in none."""
    if len(points) < 2:
        return None
    rng, count = seeded(points), len(points)
    points = rng.permutation(count) % size
    cuts = np.sort(rng.integers(1, count + 1, 3))
    agreeing = np.resize(values, size)[points]
    agreeing[0] = values[-1]
    return [points, agreeing, np.array([1, *cuts, count])]
