"""NumPy's max, with -0 less than +0."""

import numpy as np

from vyre_conform.cases import shapes
from vyre_conform.floats import canonical, is_float, ranks
from vyre_conform.reference import Lanes


def reference(x: Lanes, axis: int | None, keepdims: bool) -> object:
    if not is_float(x.dtype):
        return x.max(axis, keepdims=keepdims)
    return canonical(shapes.by_line(_of_floats, x, axis, keepdims))


def _of_floats(line: Lanes) -> object:
    return np.nan if np.isnan(line).any() else line[ranks(line).argmax()]


def valid(x: Lanes, axis: int | None, keepdims: bool) -> list[Lanes]:
    return [shapes.moderate(x)]


calls = shapes.filled_reductions
