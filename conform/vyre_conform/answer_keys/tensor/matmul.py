"""NumPy's matmul; floats are multiplied as doubles."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    if a.dtype.kind != "f":
        return a @ b
    # Only infinite operands make a NaN. Doubles that overflow both ways give a sum past the bound.
    left, right = (np.where(np.isfinite(x), np.sign(x), x) for x in (a, b))
    special, product = left @ right, a.astype(np.float64) @ b
    return np.where(np.isfinite(special), np.where(np.isnan(product), np.inf, product), special)


def scale(a: Lanes, b: Lanes) -> object:
    return a.shape[-1] * (np.fmax(abs(a), 2.0**-50) @ np.fmax(abs(b), 2.0**-50))


in_domain = shapes.product_in


def valid(a: Lanes, b: Lanes) -> list[Lanes]:
    return [shapes.divisible(a), shapes.divisible(b)]


def calls(size: int, rng: Generator) -> Calls:
    yield from shapes.products(size, rng)
    depth = size // 2
    yield (
        [[(depth,), (2, depth), (3, 1, depth)][size % 3], (depth, 2) if size % 2 else (depth,)],
        {},
    )
