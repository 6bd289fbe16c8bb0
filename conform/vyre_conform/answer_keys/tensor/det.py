"""The product of the pivots of an elimination that swaps rows, and changes the sign each time."""

from typing import Any

import numpy as np

from vyre_conform.cases import matrices
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes


def in_domain(domain: Any, a: Lanes) -> object:
    forms = (matrices.reduced(domain, each, len(each)) for each in matrices.each_matrix(a))
    found = [product if rank == len(rows) else domain.ZERO for rows, rank, product in forms]
    return np.array(found, object).reshape(a.shape[:-2])


def valid(a: Lanes, domain: Any) -> list[Lanes]:
    return [matrices.made(domain, a)]


def calls(size: int, rng: Generator) -> Calls:
    return (([shape], {}) for shape in matrices.squares(size, rng))
