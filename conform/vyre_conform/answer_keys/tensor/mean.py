"""Exact integer and rational arithmetic."""

from vyre_conform.cases import shapes
from vyre_conform.cases.witnesses import seeded
from vyre_conform.floats import canonical, exact_mean
from vyre_conform.reference import Lanes


def reference(x: Lanes, axis: int | None, keepdims: bool, exact: bool) -> object:
    if x.dtype.kind == "f":
        return canonical(
            shapes.by_line(lambda line: exact_mean(line, len(line)), x, axis, keepdims)
        )
    return shapes.by_line(lambda line: sum(line.tolist()) // max(len(line), 1), x, axis, keepdims)


def valid(x: Lanes, axis: int | None, keepdims: bool, exact: bool) -> list[Lanes]:
    return [
        shapes.moderate(x) * 2.0 ** seeded(x).choice([0, -126, -147]) if x.dtype.kind == "f" else x
    ]


calls = shapes.reductions
