"""NumPy's reductions, and exact rational arithmetic for a sum of floats."""

import numpy as np
from numpy.typing import DTypeLike

from vyre_conform.cases.witnesses import seeded
from vyre_conform.floats import canonical, exact_mean, ranks
from vyre_conform.reference import Lanes


def reference(x: Lanes, op: str, dtype: DTypeLike) -> object:
    if op == "count":
        return np.count_nonzero(x)
    if x.dtype.kind == "f":
        return canonical(np.array([_of_floats(x, op)], np.float32))
    x = x.astype(dtype)
    if op in ("min", "max"):
        limits = np.iinfo(x.dtype)
        return x.min(initial=limits.max) if op == "min" else x.max(initial=limits.min)
    return getattr(np, "add" if op == "sum" else f"bitwise_{op}").reduce(x, dtype=x.dtype)


def _of_floats(x: Lanes, op: str) -> float:
    if op == "sum":
        return exact_mean(x, 1)
    x = np.append(x, np.float32(np.inf if op == "min" else -np.inf))
    return np.nan if np.isnan(x).any() else float(x[getattr(ranks(x), f"arg{op}")()])


def valid(x: Lanes, op: str, dtype: DTypeLike) -> list[Lanes] | None:
    """Finite floats: half of any size, which cancel, and half of one size, which all count."""
    if x.dtype.kind != "f":
        return None
    rng, x = seeded(x), np.where(np.isfinite(x), x, np.float32(1))
    large = x[: len(x) // 4]
    rest = rng.normal(size=len(x) - 2 * len(large)) * 2.0 ** rng.integers(-149, 100)
    return [rng.permutation(np.concatenate([large, -large, rest]))]
