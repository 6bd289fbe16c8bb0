"""NumPy's reductions, and exact rational arithmetic for a sum of floats."""

import numpy as np
from numpy.typing import DTypeLike

from vyre.ir.types import TYPE_NAMED
from vyre_conform.cases.witnesses import seeded
from vyre_conform.floats import canonical, exact_mean, is_float, ranks
from vyre_conform.reference import Lanes, Refused


def reference(x: Lanes, op: str, dtype: DTypeLike, errors: str) -> object:
    if op in ("min", "max") and errors == "raise" and not len(x):
        return Refused(0)
    if op == "count":
        return np.count_nonzero(x)
    if is_float(x.dtype):
        return canonical(np.array([_of_floats(x.astype(dtype), op)], dtype))
    x = x.astype(dtype)
    if op in ("min", "max"):
        limits = np.iinfo(x.dtype)
        return x.min(initial=limits.max) if op == "min" else x.max(initial=limits.min)
    return getattr(np, "add" if op == "sum" else f"bitwise_{op}").reduce(x, dtype=x.dtype)


def _of_floats(x: Lanes, op: str) -> float:
    if op == "sum":
        return exact_mean(x, 1)
    x = np.append(x, np.inf if op == "min" else -np.inf)
    return np.nan if np.isnan(x).any() else float(x[getattr(ranks(x), f"arg{op}")()])


def valid(x: Lanes, op: str, dtype: DTypeLike, errors: str) -> list[Lanes] | None:
    """An element where one is needed. Of finite floats, half cancel and half are of one size."""
    if op in ("min", "max") and errors == "raise":
        return [x if len(x) else np.ones(1, x.dtype)]
    if not is_float(x.dtype):
        return None
    rng, x = seeded(x), np.where(np.isfinite(x), x, 1)
    large, type = x[: len(x) // 4], TYPE_NAMED[x.dtype.name]
    rest = rng.normal(size=len(x) - 2 * len(large)) * 2.0 ** rng.integers(
        1 - type.bias - type.fraction_bits, max(type.bias - 27, 0)
    )
    return [rng.permutation(np.concatenate([large, -large, rest]))]
