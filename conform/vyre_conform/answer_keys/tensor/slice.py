"""NumPy's basic indexing."""

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator, Shape
from vyre_conform.reference import Lanes

Bounds = tuple[int | None, ...]


def reference(x: Lanes, start: Bounds, stop: Bounds, step: Bounds, axis: Shape | None) -> object:
    count = len(start or stop or step)
    parts = map(slice, *(each or [None] * count for each in (start, stop, step)))
    by_axis = {k % x.ndim: part for k, part in zip(axis or range(count), parts, strict=True)}
    return x[tuple(by_axis.get(k, slice(None)) for k in range(x.ndim))]


def calls(size: int, rng: Generator) -> Calls:
    yield [shapes.shape_of(size, rng, 3)], {"start": (1, None), "stop": (99_999, -1)}
    yield [shapes.shape_of(size, rng, 2)], {"start": (-2, 0), "step": (-3, 2), "axis": (-1, 0)}
    if size == 1:
        yield [(3,) * len(shapes.MANY_AXES)], {"step": (2, -2) * 4}
