"""Matrices over a field, for the references of the ops that eliminate them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vyre.ir.types import Lanes
from vyre_conform.cases.shapes import Generator, Shape
from vyre_conform.cases.witnesses import seeded

_CORE = 24
"""The most columns of a made matrix that are coupled, which bounds the references' work."""
_LARGEST = 261
"""A side that spans two blocks of columns, and two workgroups of rows."""


def reduced(domain: Any, matrix: Lanes, columns: int) -> tuple[Lanes, int, int]:
    """Returns the reduced row echelon form, with pivots only in the first `columns` columns.

    Beside it are the number of pivots, and their product with the sign of the row swaps.
    """
    rows, rank, product = matrix.copy(), 0, domain.ONE
    for column in range(columns):
        (usable,) = (rows[rank:, column] != domain.ZERO).nonzero()
        if not len(usable):
            continue
        if usable[0]:
            rows[[rank, rank + usable[0]]] = rows[[rank + usable[0], rank]]
            product = domain.sub(domain.ZERO, product)
        pivot, (filled,) = rows[rank, column], (rows[rank] != domain.ZERO).nonzero()
        own = domain.mul(rows[rank, filled], np.array(domain.div(domain.ONE, pivot), object))
        (others,) = (rows[:, column] != domain.ZERO).nonzero()
        multiples = domain.mul(rows[others, column, None], own)
        rows[np.ix_(others, filled)] = domain.sub(rows[np.ix_(others, filled)], multiples)
        rows[rank, filled], rank, product = own, rank + 1, domain.mul(product, pivot)
    return rows, rank, product


def each_matrix(stack: Lanes) -> Iterator[Lanes]:
    """Yields the matrices of a stack in row-major order."""
    return (stack[index] for index in np.ndindex(stack.shape[:-2]))


def first_singular(domain: Any, stack: Lanes) -> int | None:
    """Returns the number of the first singular matrix of a stack, if there is one."""
    ranks = (reduced(domain, each, len(each))[1] for each in each_matrix(stack))
    return next((k for k, rank in enumerate(ranks) if rank < stack.shape[-1]), None)


def solution(domain: Any, a: Lanes, b: Lanes) -> Lanes:
    """Returns the x with a x = b, for one nonsingular matrix a."""
    return reduced(domain, np.hstack([a, b]), len(a))[0][:, len(a) :]


def squares(size: int, rng: Generator) -> Iterator[Shape]:
    """Yields two stacks of squares of about `size` elements, of odd and of even length."""
    side = _LARGEST if size > 50_000 else min(round(size**0.5), 70)
    yield (*[(), (3, 1), (1,)][size % 3 if side < 64 else 0], side, side)
    side -= int(rng.integers(4 if side == _LARGEST else side // 3 + 1))
    yield (2, side, side)
    if size == 3:
        yield from ((131, 3, 3), (32, 32), (33, 33))


def made(domain: Any, stack: Lanes) -> Lanes:
    """Returns matrices of full rank, but for the last of a stack whose length is even.

    Each is a permutation matrix with other nonzero values, to some of whose rows multiples of the
    others were added. Half of them permute nothing.
    """
    rng, found = seeded(stack), np.full(stack.shape, domain.ZERO, object)
    count, (height, width) = np.prod(stack.shape[:-2], dtype=int), stack.shape[-2:]

    def elements(length: int) -> Lanes:
        return np.asarray(domain.element(rng.integers(0, 2**63, length).astype(object)))

    for number, matrix in enumerate(each_matrix(found) if found.size else ()):
        rank = min(height, width)
        rows, columns = rng.permutation(height), rng.permutation(width)[:rank]
        if rng.random() < 0.5:
            rows[:rank] = np.sort(rows[:rank])[columns.argsort().argsort()]
        values = elements(rank)
        values[values == domain.ZERO] = domain.ONE
        if count % 2 == 0 and number == count - 1:
            values[: rng.choice([1, 1, 2, rank // 2 + 1])] = domain.ZERO
        matrix[rows[:rank], columns] = values
        core = np.ix_(np.union1d(rows[:_CORE], rows[rank:][-_CORE:]), columns[:_CORE])
        coupled = matrix[core]
        for k in rng.permutation(len(coupled)):
            factors = elements(len(coupled))
            factors[k] = domain.ZERO
            coupled = domain.add(coupled, domain.mul(factors[:, None], coupled[k]))
        matrix[core] = coupled
    return found
