"""Gauss-Jordan elimination of each matrix beside the identity, a column at a time."""

from typing import Any

import numpy as np

from vyre_conform.cases import matrices
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes, Refused


def in_domain(domain: Any, a: Lanes) -> object:
    if (singular := matrices.first_singular(domain, a)) is not None:
        return Refused(singular)
    identity = np.full(a.shape[-2:], domain.ZERO, object)
    np.fill_diagonal(identity, domain.ONE)
    inverses = [matrices.solution(domain, each, identity) for each in matrices.each_matrix(a)]
    return np.array(inverses, object).reshape(a.shape)


def valid(a: Lanes, domain: Any) -> list[Lanes]:
    return [matrices.made(domain, a)]


def calls(size: int, rng: Generator) -> Calls:
    return (([shape], {}) for shape in matrices.squares(size, rng))
