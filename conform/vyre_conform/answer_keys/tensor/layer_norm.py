"""The formula, with exact sums and an exact fused multiply-add."""

import numpy as np

from vyre_conform import formulas
from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.floats import exact_fma
from vyre_conform.reference import Lanes


def reference(x: Lanes, weight: Lanes, bias: Lanes, eps: float, axis: int) -> object:
    gaps = formulas.deviations(x, axis)
    scaled = gaps * formulas.inverse_root(gaps, eps, axis)
    terms = np.broadcast_arrays(scaled, *(formulas.along(each, x, axis) for each in (weight, bias)))
    return formulas.narrowed(exact_fma(*map(np.ravel, terms)).reshape(x.shape), x)


def scale(x: Lanes, weight: Lanes, bias: Lanes, eps: float, axis: int) -> object:
    """What the error of the approximate goldens is measured against."""
    gaps = formulas.deviations(x, axis)
    inverse = formulas.inverse_root(gaps, eps, axis)
    size, weights, biases = (np.fmax(abs(each), 2.0**-50) for each in (x, weight, bias))
    magnitude = size.sum(axis, keepdims=True) / x.shape[axis]
    growth = (1 + abs(gaps * inverse)) * (1 + magnitude * inverse)
    fits = (inverse < 2.0**50) & ((size**2).sum(axis, keepdims=True) < 2.0**125)
    bound = formulas.along(biases, x, axis) + formulas.along(weights, x, axis) * growth
    return np.where(fits, bound, np.inf)


def valid(x: Lanes, weight: Lanes, bias: Lanes, eps: float, axis: int) -> list[Lanes]:
    return [shapes.moderate(each) for each in (x, weight, bias)]


def calls(size: int, rng: Generator) -> Calls:
    for (shape,), given in shapes.lines(size, rng):
        each = (shape[given.get("axis", -1)],)
        yield (
            [shape, each if size % 3 else (), each if size % 2 else ()],
            given | {"eps": 0.5 ** (size % 20)},
        )
