"""The number of pivots in the reduced row echelon form."""

from typing import Any

import numpy as np

from vyre_conform.cases import matrices
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes


def in_domain(domain: Any, a: Lanes) -> object:
    stack = matrices.each_matrix(np.atleast_2d(a))
    ranks = [matrices.reduced(domain, each, a.shape[-1])[1] for each in stack]
    return np.reshape(ranks, a.shape[:-2])


def valid(a: Lanes, domain: Any) -> list[Lanes]:
    return [matrices.made(domain, np.atleast_2d(a))]


def calls(size: int, rng: Generator) -> Calls:
    for *stack, height, width in matrices.squares(size, rng):
        other = width + int(rng.integers(-(width // 2), width // 4 + 2))
        yield [(*stack, height, other) if rng.random() < 0.5 else (*stack, other, height)], {}
    if size < 300:
        yield from (([shape], {}) for shape in ((size,), (2, 2 * size, 3)))
