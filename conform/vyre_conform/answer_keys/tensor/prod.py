"""NumPy's prod. Floats are multiplied in MPFR, with hundreds of bits."""

import math
from functools import partial
from typing import Any

import gmpy2
from numpy.typing import DTypeLike

from vyre_conform.cases import shapes
from vyre_conform.cases.witnesses import seeded
from vyre_conform.floats import canonical, is_float
from vyre_conform.mpfr import WORKING_BITS, context_of
from vyre_conform.reference import Lanes


def reference(x: Lanes, axis: int | None, keepdims: bool, dtype: DTypeLike) -> object:
    if is_float(x.dtype):
        return canonical(shapes.by_line(partial(_product, dtype), x, axis, keepdims, dtype))
    return x.prod(axis, dtype, keepdims=keepdims)


def _product(dtype: DTypeLike, line: Lanes) -> float:
    with gmpy2.context(precision=WORKING_BITS):
        product = math.prod(map(gmpy2.mpfr, line.tolist()), start=gmpy2.mpfr(1))
    with context_of(dtype):
        return float(product * 1)


def in_domain(domain: Any, x: Lanes, axis: int | None, keepdims: bool, dtype: DTypeLike) -> object:
    return domain.mul.reduce(x, axis, keepdims=keepdims)


def valid(x: Lanes, axis: int | None, keepdims: bool, dtype: DTypeLike) -> list[Lanes]:
    """Factors whose product does not soon vanish."""
    rng = seeded(x)
    return [
        rng.choice([-1, 1], x.shape) * rng.lognormal(0, 0.1, x.shape)
        if is_float(x.dtype)
        else x | 1
    ]


calls = shapes.reductions
