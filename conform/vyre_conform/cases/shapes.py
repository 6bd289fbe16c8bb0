"""Seeded shapes and axes, from which the references of ops with a layout propose their calls."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from vyre.ir.types import Lanes
from vyre.spec.formula_functions import Shape
from vyre_conform.cases.witnesses import seeded

__all__ = ["Calls", "Generator", "Shape"]

Calls = Iterator[tuple[Sequence[Shape], dict[str, Any]]]
"""The shapes of an op's inputs, with its parameters."""
MANY_AXES = (2, 3, 2, 2, 3, 2, 2, 2)
"""As many as a kernel sees."""
_FACTORS = (1, 0, 5**3, 5**4, 5**5, 1 << 15, 1 << 16, 1 << 17, 65521)


def shape_of(size: int, rng: Generator, ndim: int | None = None) -> Shape:
    """One of one to four axes with about that many elements."""
    shares = rng.dirichlet(np.ones(ndim or rng.integers(1, 5)))
    extents = [round((size or 4) ** share) for share in shares]
    emptied = rng.integers(len(extents))
    if not size:
        extents[emptied] = 0
    return tuple(extents)


def axis_of(shape: Shape, rng: Generator) -> int:
    """Any of its axes, counted from either end."""
    return int(rng.integers(-len(shape), len(shape)))


def with_extent(shape: Shape, axis: int, extent: int) -> Shape:
    """The shape with one extent changed."""
    return tuple(extent if k == axis % len(shape) else each for k, each in enumerate(shape))


def reductions(size: int, rng: Generator) -> Calls:
    """Over everything, and along one axis."""
    yield [shape_of(size, rng)], {"keepdims": size % 2 == 0}
    shape = shape_of(size, rng, 3)
    yield [shape], {"axis": axis_of(shape, rng), "keepdims": size % 2 == 1}
    if size < 2:
        yield [(3, 5 + 6 * size, 2)], {"axis": 1}


def filled_reductions(size: int, rng: Generator) -> Calls:
    """The same, for an op that needs an element on each line."""
    yield from reductions(size, rng) if size else [([(0, 3)], {"axis": 1})]


def by_line(
    function: Callable[[Lanes], object], x: Lanes, axis: int | None, keepdims: bool
) -> Lanes:
    """A function of each line along an axis, or of all the elements, shaped as NumPy reduces."""
    shape = np.any(x, axis, keepdims=keepdims).shape
    rows = (x if axis is None else np.moveaxis(x, axis, -1)).reshape(
        math.prod(shape), x.size if axis is None else x.shape[axis]
    )
    return np.array([function(row) for row in rows], x.dtype).reshape(shape)


def lines(size: int, rng: Generator) -> Calls:
    """Along any axis, and along rows of whole blocks."""
    shape, width = shape_of(size, rng, 3), 4 * int(rng.integers(1, min(size, 4096) // 4 + 2))
    yield [shape], {"axis": axis_of(shape, rng)}
    yield [(-(-size // width), width)], {}
    if size == 1:
        yield from (([(3, each)], {}) for each in (1020, 4096))


def indexed(size: int, rng: Generator) -> Calls:
    """An array, and an index that is no larger on any axis but one."""
    shape = shape_of(size, rng)
    index, axis = tuple(e - int(rng.integers(e // 4 + 1)) for e in shape), axis_of(shape, rng)
    yield [shape, with_extent(index, axis, shape[axis] + shape[axis] // 3)], {"axis": axis}
    if size in (1, 3):
        yield [(3,) * len(MANY_AXES), (2,) * len(MANY_AXES)], {"axis": size}


def within(index: Lanes, extent: int) -> Lanes:
    """Valid positions in the place of any. Half of them are of a few, so that many are equal."""
    rng = seeded(index)
    limits = rng.choice([min(extent, 3), extent], index.shape)
    return np.asarray(rng.random(index.shape) * limits, int)


def first_outside(index: Lanes, extent: int) -> int | None:
    """The offset of the first index that is no position."""
    outside = np.flatnonzero((index < 0) | (index >= extent))
    return int(outside[0]) if len(outside) else None


def moderate(x: Lanes) -> Lanes:
    """Floats of like size in the place of any, so that each of them counts in a sum."""
    rng = seeded(x)
    return np.asarray(rng.normal(rng.normal(), 3, x.shape)) if x.dtype.kind == "f" else x


def peaked(x: Lanes) -> Lanes:
    """Moderate floats, of which a few are so great that e to their power overflows."""
    return np.asarray(moderate(x) + 200 * (seeded(x).random(x.shape) < 0.002))


def products(size: int, rng: Generator) -> Calls:
    """Two stacks that broadcast, of matrices that fill some tiles and part of another."""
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
    """Integers in the place of any, of which those in each tile of 64 share a prime power."""
    if x.dtype.kind == "f" or x.ndim < 2:
        return moderate(x)
    rng = seeded(x)
    factors = rng.choice(_FACTORS, (*x.shape[:-2], *(-(-e // 64) for e in x.shape[-2:])))
    tiled = factors.repeat(64, -1).repeat(64, -2)[..., : x.shape[-2], : x.shape[-1]]
    return np.asarray(tiled * rng.integers(0, 30_000, x.shape))


def product_in(domain: Any, a: Lanes, b: Lanes) -> Lanes:
    """NumPy's matmul, with a domain's sum and product."""
    left, right = np.atleast_2d(a), b if b.ndim > 1 else b[:, None]
    terms = domain.mul(left[..., None], right[..., None, :, :])
    shape = (np.zeros(a.shape, bool) @ np.zeros(b.shape, bool)).shape
    return np.asarray(domain.add.reduce(terms, -2)).reshape(shape)
