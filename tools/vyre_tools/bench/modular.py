"""Checks of large results modulo a number, which take far less time than the results do."""

from typing import Any

import numpy as np

PROBES = 16
_LIMB_BITS = 16


def _limbs(x: Any) -> list[Any]:
    places = range(0, max(int(x.max()).bit_length(), 1), _LIMB_BITS)
    return [(x >> at & (1 << _LIMB_BITS) - 1).astype(np.float64) for at in places]


def product(a: Any, b: Any, modulus: int) -> Any:
    """Returns `a @ b` modulo a number below 2^64. `b` has few columns, and under 2^21 rows."""
    terms = (
        (x @ y).astype(np.uint64).astype(object) << _LIMB_BITS * (i + j)
        for i, x in enumerate(_limbs(a))
        for j, y in enumerate(_limbs(b))
    )
    return np.asarray(sum(terms) % modulus, np.uint64)


def probes(count: int) -> Any:
    """Returns a few random columns, by which to check a matrix product by Freivalds' method."""
    return np.random.default_rng(0).integers(0, 1 << _LIMB_BITS, (count, PROBES), np.uint64)


def probed(matrix: Any, modulus: int) -> Any:
    """Returns a matrix times the random columns."""
    return product(matrix, probes(matrix.shape[1]), modulus)


def evaluated(coefficients: Any, points: list[int], modulus: int) -> Any:
    """Returns the values of a polynomial, whose constant term comes first."""
    width = 1 << len(coefficients).bit_length() // 2
    rows = np.pad(coefficients, (0, -len(coefficients) % width)).reshape(-1, width)
    powers = np.array([[pow(x, k, modulus) for x in points] for k in range(width)], np.uint64)
    totals, steps = 0, np.array([pow(x, width, modulus) for x in points], object)
    for row in product(rows, powers, modulus)[::-1].astype(object):
        totals = (totals * steps + row) % modulus
    return np.asarray(totals, np.uint64)
