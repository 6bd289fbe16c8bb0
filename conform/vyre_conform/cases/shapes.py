"""Seeded shapes, axes and operands, which the references of ops with a layout use to make cases."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike

from vyre.ir.types import Lanes
from vyre.spec.formula_functions import Shape
from vyre_conform.cases.witnesses import seeded
from vyre_conform.floats import is_float

__all__ = ["Calls", "Generator", "Shape"]

Calls = Iterator[tuple[Sequence[Shape], dict[str, Any]]]
"""The shapes of an op's inputs, with its parameters."""
MANY_AXES = (2, 3, 2, 2, 3, 2, 2, 2)
"""A shape with the most axes that a kernel supports."""
_FACTORS = (1, 0, 5**3, 5**4, 5**5, 1 << 15, 1 << 16, 1 << 17, 65521)


def shape_of(size: int, rng: Generator, ndim: int | None = None) -> Shape:
    """Returns a random shape with about `size` elements, by default with one to four axes."""
    shares = rng.dirichlet(np.ones(ndim or rng.integers(1, 5)))
    extents = [round((size or 4) ** share) for share in shares]
    emptied = rng.integers(len(extents))
    if not size:
        extents[emptied] = 0
    return tuple(extents)


def axis_of(shape: Shape, rng: Generator) -> int:
    """Returns a random axis of a shape, which may be negative."""
    return int(rng.integers(-len(shape), len(shape)))


def with_extent(shape: Shape, axis: int, extent: int) -> Shape:
    """Returns the shape with one extent changed."""
    return tuple(extent if k == axis % len(shape) else each for k, each in enumerate(shape))


def reductions(size: int, rng: Generator) -> Calls:
    """Yields calls that reduce over all axes, and along one axis."""
    yield [shape_of(size, rng)], {"keepdims": size % 2 == 0}
    shape = shape_of(size, rng, 3)
    yield [shape], {"axis": axis_of(shape, rng), "keepdims": size % 2 == 1}
    if size < 2:
        yield [(3, 5 + 6 * size, 2)], {"axis": 1}
    if size == 1:
        # Lines that end at a part, and just past a part of parts, where a part has 8 elements.
        yield from (([(2, extent)], {"axis": 1}) for extent in (16, 65))


def corrected_reductions(size: int, rng: Generator) -> Calls:
    """Yields the calls of `reductions`, with corrections to a variance's divisor."""
    for k, (shapes, given) in enumerate(reductions(size, rng)):
        yield shapes, given | {"correction": (0.0, 1.0, 2.5)[(size + k) % 3]}


def filled_reductions(size: int, rng: Generator) -> Calls:
    """Yields the calls of `reductions`, for an op that cannot reduce an empty axis."""
    yield from reductions(size, rng) if size else [([(0, 3)], {"axis": 1})]


def by_line(
    function: Callable[[Lanes], object],
    x: Lanes,
    axis: int | None,
    keepdims: bool,
    dtype: DTypeLike | None = None,
) -> Lanes:
    """Reduces with a function of each line along an axis, or of all elements, as NumPy would."""
    shape = np.any(x, axis, keepdims=keepdims).shape
    rows = (x if axis is None else np.moveaxis(x, axis, -1)).reshape(
        math.prod(shape), x.size if axis is None else x.shape[axis]
    )
    return np.array([function(row) for row in rows], x.dtype if dtype is None else dtype).reshape(
        shape
    )


def lines(size: int, rng: Generator) -> Calls:
    """Yields calls along a random axis, and along rows whose length is a multiple of eight."""
    shape, width = shape_of(size, rng, 3), 8 * int(rng.integers(1, min(size, 4096) // 8 + 2))
    yield [shape], {"axis": axis_of(shape, rng)}
    yield [(-(-size // width), width)], {}
    if size == 3:
        yield from (([(3, each)], {}) for each in (1016, 1032, 4096))
    if size == 1:
        yield [(2, 72)], {}
        yield from (([(each, 2)], {"axis": 0}) for each in (9, 16))


def indexed(size: int, rng: Generator) -> Calls:
    """Yields calls with an array, and an index that is larger than it only along the indexed
    axis.
    """
    shape = shape_of(size, rng)
    index, axis = tuple(e - int(rng.integers(e // 4 + 1)) for e in shape), axis_of(shape, rng)
    yield [shape, with_extent(index, axis, shape[axis] + shape[axis] // 3)], {"axis": axis}
    if size in (1, 3):
        yield [(3,) * len(MANY_AXES), (2,) * len(MANY_AXES)], {"axis": size}


def within(index: Lanes, extent: int) -> Lanes:
    """Replaces indexes with valid ones. Half of them are below 3, so that many are equal."""
    rng = seeded(index)
    limits = rng.choice([min(extent, 3), extent], index.shape)
    return np.asarray(rng.random(index.shape) * limits, int)


def first_outside(index: Lanes, extent: int) -> int | None:
    """Returns the offset of the first index that is out of range, if there is one."""
    outside = np.flatnonzero((index < 0) | (index >= extent))
    return int(outside[0]) if len(outside) else None


def moderate(x: Lanes) -> Lanes:
    """Replaces floats with ones of similar magnitude, so that each of them affects a sum."""
    rng = seeded(x)
    return np.asarray(rng.normal(rng.normal(), 3, x.shape)) if is_float(x.dtype) else x


def peaked(x: Lanes) -> Lanes:
    """Returns `moderate` floats, a few of which are so large that their exponential overflows."""
    return np.asarray(moderate(x) + 200 * (seeded(x).random(x.shape) < 0.002))


def products(size: int, rng: Generator) -> Calls:
    """Yields pairs of matrix stacks that broadcast, with some whole tiles and a partial one."""
    side = min(round(size**0.5), 70)
    rows, depth, columns = (side + int(rng.integers(side // 8 + 1)) for _ in range(3))
    stacks = [(), ()] if size > 2000 else [(2, 1), (3,)]
    tall = 2 if size > 10_000 else 1
    yield [(*stacks[0], rows * tall, depth), (*stacks[1], depth, columns * tall)], {}
    if size == 1:
        yield [(2, 1) * 4 + (1, 2), (1, 2) * 4 + (2, 1)], {}
        yield [(1, 2) * 4 + (1, 2), (2, 1) * 4 + (2, 1)], {}
    if size == 3:
        for side, depth in ((64, 64), (65, 65), (129, 16), (32, 129)):
            yield [(2, side, depth), (2, depth, side)], {}


def divisible(x: Lanes) -> Lanes:
    """Replaces integers with ones that share a prime power within each 64 x 64 tile."""
    if is_float(x.dtype) or x.ndim < 2:
        return moderate(x)
    rng = seeded(x)
    factors = rng.choice(_FACTORS, (*x.shape[:-2], *(-(-e // 64) for e in x.shape[-2:])))
    tiled = factors.repeat(64, -1).repeat(64, -2)[..., : x.shape[-2], : x.shape[-1]]
    return np.asarray(tiled * rng.integers(0, 30_000, x.shape))


def product_in(domain: Any, a: Lanes, b: Lanes) -> Lanes:
    """Returns NumPy's matmul, computed with a domain's sum and product."""
    left, right = np.atleast_2d(a), b if b.ndim > 1 else b[:, None]
    terms = domain.mul(left[..., None], right[..., None, :, :])
    shape = (np.zeros(a.shape, bool) @ np.zeros(b.shape, bool)).shape
    return np.asarray(domain.add.reduce(terms, -2)).reshape(shape)
