"""Exact integer and rational arithmetic."""

import numpy as np

from vyre.ir.types import TYPE_NAMED
from vyre_conform.cases import shapes
from vyre_conform.cases.witnesses import seeded
from vyre_conform.floats import canonical, exact_mean, is_float
from vyre_conform.reference import Lanes


def reference(x: Lanes, axis: int | None, keepdims: bool, exact: bool) -> object:
    if is_float(x.dtype):
        return canonical(
            shapes.by_line(lambda line: exact_mean(line, len(line)), x, axis, keepdims)
        )
    if exact:
        return canonical(shapes.by_line(_of_integers, x, axis, keepdims, np.float64))
    return shapes.by_line(lambda line: sum(line.tolist()) // max(len(line), 1), x, axis, keepdims)


def _of_integers(line: Lanes) -> float:
    return sum(line.tolist()) / len(line) if len(line) else np.nan


def valid(x: Lanes, axis: int | None, keepdims: bool, exact: bool) -> list[Lanes]:
    if not is_float(x.dtype):
        return [x]
    type = TYPE_NAMED[x.dtype.name]
    exponent = seeded(x).choice([0, 1 - type.bias, 3 - type.bias - type.fraction_bits])
    return [shapes.moderate(x) * 2.0**exponent]


calls = shapes.reductions
