"""NumPy's sum, and for floats exact rational arithmetic."""

from typing import Any

from numpy.typing import DTypeLike

from vyre_conform.cases import shapes
from vyre_conform.floats import canonical, exact_mean, is_float
from vyre_conform.reference import Lanes


def reference(x: Lanes, axis: int | None, keepdims: bool, dtype: DTypeLike) -> object:
    if is_float(x.dtype):
        sums = shapes.by_line(lambda line: exact_mean(line, 1, dtype), x, axis, keepdims, dtype)
        return canonical(sums)
    return x.sum(axis, dtype, keepdims=keepdims)


def in_domain(domain: Any, x: Lanes, axis: int | None, keepdims: bool, dtype: DTypeLike) -> object:
    return domain.add.reduce(x, axis, keepdims=keepdims)


def valid(x: Lanes, axis: int | None, keepdims: bool, dtype: DTypeLike) -> list[Lanes]:
    return [shapes.moderate(x)]


calls = shapes.reductions
