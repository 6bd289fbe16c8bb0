"""NumPy's convolve for each pair of lines. In a domain, the sum of the shifted multiples."""

from typing import Any

import numpy as np

from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes


def _zeros(a: Lanes, b: Lanes) -> Lanes:
    batch = np.broadcast_shapes(a.shape[:-1], b.shape[:-1])
    return np.zeros((*batch, a.shape[-1] + b.shape[-1] - 1), a.dtype)


def reference(a: Lanes, b: Lanes) -> object:
    result = _zeros(a, b)
    a, b = (np.broadcast_to(x, result.shape[:-1] + x.shape[-1:]) for x in (a, b))
    for line in np.ndindex(result.shape[:-1]):
        result[line] = np.convolve(a[line], b[line])
    return result


def in_domain(domain: Any, a: Lanes, b: Lanes) -> object:
    result = _zeros(a, b) + domain.ZERO
    for k in range(a.shape[-1]):
        part = result[..., k : k + b.shape[-1]]
        part[...] = domain.add(part, domain.mul(a[..., k : k + 1], b))
    return result


def calls(size: int, rng: Generator, domain: Any) -> Calls:
    """Proposes stacks that broadcast, a short operand, and two long enough to transform."""
    most = 600 if domain is None or domain.ORDER % 2 else 70
    short, terms = int(rng.integers(1, 8)), min(2 * size, most) + 1
    yield [(min(size, 2), 1, min(size, 70) + 1), (3, min(size, 66) + short)], {}
    yield [(short,), (size + 1 if most > 70 else size % 5000 + 1,)][:: 1 if size % 2 else -1], {}
    if size < 2000:
        yield [(terms,), (terms + size // 2,)], {}
    if 100 < size < 5000 and most > 70:
        yield [(2, 4 * size), (size // 7 + 1,)][:: 1 if size % 2 else -1], {}
