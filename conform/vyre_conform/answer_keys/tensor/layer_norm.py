"""The definition, in doubles."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes


def _mean(x: Lanes, axis: int) -> Lanes:
    return np.asarray(x.sum(axis, np.float64, keepdims=True) / x.shape[axis])


def _normalised(x: Lanes, eps: float, axis: int) -> tuple[Lanes, Lanes]:
    deviations = x - _mean(x, axis)
    divisor = np.sqrt(_mean(deviations**2, axis) + eps)
    return deviations / divisor, divisor


def _along(values: Lanes, x: Lanes, axis: int) -> Lanes:
    return values.reshape(shapes.with_extent((1,) * x.ndim, axis, values.size))


def reference(x: Lanes, weight: Lanes, bias: Lanes, eps: float, axis: int) -> object:
    return _normalised(x, eps, axis)[0] * _along(weight, x, axis) + _along(bias, x, axis)


def scale(x: Lanes, weight: Lanes, bias: Lanes, eps: float, axis: int) -> object:
    z, divisor = _normalised(x, eps, axis)
    size, weights, biases = (np.fmax(abs(each), 2.0**-50) for each in (x, weight, bias))
    growth = (1 + abs(z)) * (1 + _mean(size, axis) / divisor)
    fits = (divisor > 2.0**-50) & ((size**2).sum(axis, keepdims=True) < 2.0**125)
    return np.where(fits, _along(biases, x, axis) + _along(weights, x, axis) * growth, np.inf)


def valid(x: Lanes, weight: Lanes, bias: Lanes, eps: float, axis: int) -> list[Lanes]:
    return [shapes.moderate(each) for each in (x, weight, bias)]


def calls(size: int, rng: Generator) -> Calls:
    for (shape,), given in shapes.lines(size, rng):
        each = (shape[given.get("axis", -1)],)
        yield (
            [shape, each if size % 3 else (), each if size % 2 else ()],
            given | {"eps": 0.5 ** (size % 20)},
        )
