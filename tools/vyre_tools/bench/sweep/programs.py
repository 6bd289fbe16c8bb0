"""Whole programs, and the shortest call. vyre's programs are compiled, and the peers' are eager."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import vyre
from vyre_tools.bench.sweep import transformers
from vyre_tools.bench.sweep.tasks import Draws, Entry, Task, calling, made

_CLUSTERS, _FEATURES, _GROUPS = 64, 32, 10_000


def _added_at(xp: Any, count: int, index: Any, values: Any) -> Any:
    """Returns the sum of the values that have each index."""
    shape = count, *values.shape[1:]
    if xp is vyre:
        return xp.ops.tensor.index_add(xp.zeros(shape, dtype=values.dtype), index, values)
    if hasattr(values, "index_add_"):
        return values.new_zeros(shape).index_add_(0, index, values)
    xp.add.at(sums := xp.zeros(shape, values.dtype), index, values)
    return sums


def _counts(xp: Any, count: int, index: Any) -> Any:
    return (
        xp.ops.collection.bincount(index, count) if xp is vyre else xp.bincount(index, None, count)
    )


def _k_means(xp: Any, points: Any, centres: Any) -> Any:
    nearest = ((centres * centres).sum(1) - 2 * (points @ centres.T)).argmin(1)
    return (
        _added_at(xp, len(centres), nearest, points) / _counts(xp, len(centres), nearest)[:, None]
    )


def _stencil(xp: Any, u: Any) -> Any:
    for _ in range(4):
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        u = 0.2 * (around + u[1:-1, 1:-1])
    return u


def _group_by(xp: Any, keys: Any, values: Any) -> Any:
    return _added_at(xp, _GROUPS, keys, values), _counts(xp, _GROUPS, keys)


def _entries(function: Callable[..., Any]) -> dict[str, Entry]:
    def compiled(xp: Any, *operands: Any) -> Callable[[], Any]:
        return partial(vyre.compile(partial(function, xp)), *operands)

    return {"vyre": compiled} | dict.fromkeys(("PyTorch", "CuPy", "NumPy"), calling(function))


def tasks(largest: int) -> Iterator[Task]:
    """Yields the programs, at sizes in proportion to the sweep's `largest`, and a call on 4 KiB."""
    draws, size = Draws(np.random.default_rng(0), 1, largest), largest // 5
    yield from transformers.tasks(draws.widest / 8192)
    count, side = size // _FEATURES, round(size**0.5)
    points = draws.data("float32", count, _FEATURES)
    operands = made(points, lambda: points()[:_CLUSTERS].copy())
    label = f"k-means step, {count} points"
    yield Task("program", label, "float32", operands, _entries(_k_means), 1e-2)
    grid = made(draws.data("float32", side, side))
    yield Task(
        "program", f"stencil, 4 steps on {side} x {side}", "float32", grid, _entries(_stencil)
    )
    table = made(draws.data("int64", size, below=_GROUPS), draws.data("float32", size))
    yield Task("program", f"group-by, {size} rows", "float32", table, _entries(_group_by))
    entries = dict.fromkeys(("vyre", "CuPy", "NumPy"), calling(lambda _, x, y: x + y))
    operands = made(*(draws.data("int32", 1024) for _ in range(2)))
    yield Task("call", "a queued call on 4 KiB", "int32", operands, entries)
