"""NumPy's prod. Floats are multiplied as decimals of 60 digits, whose exponents have no limit."""

import decimal
import math
from typing import Any

from numpy.typing import DTypeLike

from vyre_conform.cases import shapes
from vyre_conform.cases.witnesses import seeded
from vyre_conform.reference import Lanes

_CONTEXT = decimal.Context(prec=60, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN, traps=[])


def reference(x: Lanes, axis: int | None, keepdims: bool, dtype: DTypeLike) -> object:
    if x.dtype.kind == "f":
        return shapes.by_line(_product, x, axis, keepdims, dtype)
    return x.prod(axis, dtype, keepdims=keepdims)


def _product(line: Lanes) -> object:
    with decimal.localcontext(_CONTEXT):
        return float(math.prod(map(decimal.Decimal, line.tolist())))


def in_domain(domain: Any, x: Lanes, axis: int | None, keepdims: bool, dtype: DTypeLike) -> object:
    return domain.mul.reduce(x, axis, keepdims=keepdims)


def valid(x: Lanes, axis: int | None, keepdims: bool, dtype: DTypeLike) -> list[Lanes]:
    """Factors whose product does not soon vanish."""
    rng = seeded(x)
    return [
        rng.choice([-1, 1], x.shape) * rng.lognormal(0, 0.1, x.shape)
        if x.dtype.kind == "f"
        else x | 1
    ]


calls = shapes.reductions
