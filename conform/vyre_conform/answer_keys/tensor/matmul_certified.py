"""NumPy's matmul, and the valuations of each tile's elements."""

from typing import Any

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.reference import Lanes


def _skipped(a: Lanes, b: Lanes, precision: int) -> object:
    least = []
    for valuations in (a, b):
        for axis in (-1, -2):
            valuations = np.minimum.reduceat(
                valuations, np.arange(0, valuations.shape[axis], 64), axis
            )
        least.append(valuations)
    return least[0][..., None] + least[1][..., None, :, :] >= precision


def reference(a: Lanes, b: Lanes) -> object:
    left, right = (
        np.bitwise_count((~x & x - 1).view(f"u{x.itemsize}")).astype(int) for x in (a, b)
    )
    return a @ b, _skipped(left, right, 8 * a.itemsize)


def in_domain(domain: Any, a: Lanes, b: Lanes) -> object:
    skipped = _skipped(domain.valuation(a), domain.valuation(b), domain.valuation(0))
    return shapes.product_in(domain, a, b), skipped


def valid(a: Lanes, b: Lanes) -> list[Lanes]:
    return [shapes.divisible(a), shapes.divisible(b)]


calls = shapes.products
