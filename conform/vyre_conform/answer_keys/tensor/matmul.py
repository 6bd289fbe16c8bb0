"""NumPy's matmul; floats are multiplied as doubles."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes


def reference(a: Lanes, b: Lanes) -> object:
    return a.astype(np.float64) @ b if a.dtype.kind == "f" else a @ b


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
