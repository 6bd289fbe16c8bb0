"""Gauss-Jordan elimination of each matrix beside its right-hand sides, after broadcasting."""

from typing import Any

import numpy as np

from vyre_conform.cases import matrices
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes, Refused


def in_domain(domain: Any, a: Lanes, b: Lanes) -> object:
    if (singular := matrices.first_singular(domain, a)) is not None:
        return Refused(singular)
    right = b if b.ndim > 1 else b[:, None]
    stack = np.broadcast_shapes(a.shape[:-2], right.shape[:-2])
    lefts, rights = (np.broadcast_to(each, stack + each.shape[-2:]) for each in (a, right))
    found = [matrices.solution(domain, lefts[k], rights[k]) for k in np.ndindex(stack)]
    return np.array(found, object).reshape(stack + b.shape[-2:])


def valid(a: Lanes, b: Lanes, domain: Any) -> list[Lanes]:
    return [matrices.made(domain, a), b]


def calls(size: int, rng: Generator) -> Calls:
    for shape in matrices.squares(size, rng):
        stack, side = shape[:-2], shape[-1]
        sides = [(side,), (*stack, side, int(rng.integers(1, 10))), (2, *stack[:-1], 1, side, 2)]
        yield [shape, sides[rng.integers(3 if size < 2000 else 2)]], {}
    if size == 3:
        yield [(3, 1, 9, 9), (2, 1, 2, 9, 3)], {}
        yield [(3, 1) * 3 + (2, 2), (1, 2) * 3 + (2, 1)], {}
