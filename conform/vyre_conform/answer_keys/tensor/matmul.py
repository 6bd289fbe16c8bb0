"""NumPy's matmul. Floats are multiplied term by term in the defined order, for all runs at once."""

from typing import Any

import numpy as np

from vyre.ir.floats import STRICT
from vyre_conform import formulas
from vyre_conform.cases import shapes
from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.floats import is_float
from vyre_conform.reference import Lanes

RUN = 128


def _swapped(
    a: Lanes, b: Lanes, transpose_a: bool = False, transpose_b: bool = False
) -> list[Lanes]:
    return [x.mT if flag and x.ndim > 1 else x for x, flag in ((a, transpose_a), (b, transpose_b))]


def reference(a: Lanes, b: Lanes, dtype: Any = None, **flags: bool) -> object:
    a, b = _swapped(a, b, **flags)
    if not is_float(a.dtype):
        return a.astype(dtype or a.dtype) @ b.astype(dtype or a.dtype)
    left, right = np.atleast_2d(a), np.swapaxes(b, -1, -2) if b.ndim > 1 else b[None]
    xs, ys = (
        _runs(formulas.widened(each)) for each in (left[..., None, :], right[..., None, :, :])
    )
    totals = np.zeros(np.broadcast_shapes(xs.shape, ys.shape)[:-1], xs.dtype)
    for k in range(min(RUN, a.shape[-1])):
        totals = _fma(xs[..., k], ys[..., k], totals)
    while np.size(totals, -1) > 1:
        totals = np.cumsum(_runs(totals), -1)[..., -1]
    shape = (np.zeros(a.shape, bool) @ np.zeros(b.shape, bool)).shape
    return formulas.narrowed(totals, a).reshape(shape) + a.dtype.type(0)


def _fma(*operands: Lanes) -> Lanes:
    """The interpreter's, since fractions are too slow. A test holds it to the CPU's own."""
    arrays = np.broadcast_arrays(*operands)
    return STRICT["fma"](*map(np.ravel, arrays)).reshape(arrays[0].shape)


def _runs(terms: Lanes) -> Lanes:
    """Cuts the last axis into runs, and pads the last of them with zeros."""
    count = max(-(-terms.shape[-1] // RUN), 1)
    padding = [(0, 0)] * (terms.ndim - 1) + [(0, count * RUN - terms.shape[-1])]
    return np.pad(terms, padding).reshape(*terms.shape[:-1], count, RUN)


def scale(a: Lanes, b: Lanes, **_: bool) -> object:
    """What the error of the approximate goldens is measured against."""
    return a.shape[-1] * (np.fmax(abs(a), 2.0**-50) @ np.fmax(abs(b), 2.0**-50))


def in_domain(domain: Any, a: Lanes, b: Lanes, dtype: Any = None, **flags: bool) -> object:
    return shapes.product_in(domain, *_swapped(a, b, **flags))


def valid(a: Lanes, b: Lanes, **_: bool) -> list[Lanes]:
    return [shapes.divisible(a), shapes.divisible(b)]


def calls(size: int, rng: Generator, domain: Any) -> Calls:
    if domain and domain.ORDER in (2**8, 2**16):
        # Long rows of narrow elements stay packed in words, and may start anywhere in one.
        rows, terms = 1 + size % 6, size % (37 if size > 100 else 7)
        yield [(2,) * (size % 2) + (rows, terms), (2,) * (size % 3 == 1) + (terms, 512 + size)], {}
    for (a, b), _ in shapes.products(size, rng):
        flags = dict(
            zip(("transpose_a", "transpose_b"), (rng.random(2) < 0.4).tolist(), strict=True)
        )
        yield [x.shape for x in _swapped(np.empty(a, bool), np.empty(b, bool), **flags)], flags
    if size == 3:
        # In a field, so many terms are enough for a GPU to multiply planes of bytes.
        yield [(33, 700), (700, 34)], {}
    depth = size // 2
    yield (
        [[(depth,), (2, depth), (3, 1, depth)][size % 3], (depth, 2) if size % 2 else (depth,)],
        {},
    )
