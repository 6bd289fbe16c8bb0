"""The definition, in doubles."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.reference import Lanes


def _gaps(x: Lanes, axis: int) -> Lanes:
    return np.asarray(x.astype(np.float64) - x.max(axis, keepdims=True, initial=-np.inf))


def reference(x: Lanes, axis: int) -> Lanes:
    powers = np.exp(_gaps(x, axis))
    return np.asarray(powers / powers.sum(axis, keepdims=True))


def scale(x: Lanes, axis: int) -> object:
    return np.fmax(reference(x, axis) * (1 - _gaps(x, axis)), 2.0**-100)


def valid(x: Lanes, axis: int) -> list[Lanes]:
    return [shapes.peaked(x)]


calls = shapes.lines
