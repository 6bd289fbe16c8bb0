"""What the products of bytes mean: `dot_bytes` in one invocation, and a tile in a team of 32.

A word is four bytes, which are signed if it is an I32. The totals wrap.
"""

import numpy as np

from vyre.ir.types import Lanes, Type

TILE_PRODUCTS = {"product": Type.U32, "signed_product": Type.I32}
"""The collectives that multiply tiles, each with the type of its words."""
TILE_OPERANDS = (Type.VEC4, Type.VEC2, Type.VEC4)
"""What a lane holds of the left factor, of the right one and of the totals."""
TEAM = 32


def _bytes(words: Lanes) -> Lanes:
    narrow = np.ascontiguousarray(words).view(f"{words.dtype.kind}1")
    return narrow.reshape(*words.shape, 4)


def dot_bytes(a: Lanes, b: Lanes, total: Lanes) -> Lanes:
    """Returns the total, plus the four products of a byte of `a` and the same byte of `b`."""
    products = _bytes(a).astype(a.dtype) * _bytes(b)
    return np.asarray(total + products.sum(-1, dtype=a.dtype))


def tile_product(op: str, a: Lanes, b: Lanes, totals: Lanes) -> Lanes:
    """Returns 16 x 8 totals, plus the product of 16 x 32 and 32 x 8 bytes, for each team.

    The lane 4 g + t holds words t and t + 4 of rows g and g + 8 of the left factor, in the order
    (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4). Of the right factor it holds the same two words
    of column g. Of the totals it holds columns 2 t and 2 t + 1 of row g, and then of row g + 8.
    """
    dtype = TILE_PRODUCTS[op].dtype
    left, right, sums = (np.ascontiguousarray(each).view(dtype) for each in (a, b, totals))
    rows = _bytes(left.reshape(-1, 8, 4, 2, 2).transpose(0, 4, 1, 3, 2)).reshape(-1, 16, 32)
    columns = _bytes(right.reshape(-1, 8, 4, 2).transpose(0, 1, 3, 2)).reshape(-1, 8, 32)
    cells = rows.astype(dtype) @ columns.astype(dtype).mT
    added = cells.reshape(-1, 2, 8, 4, 2).transpose(0, 2, 3, 1, 4)
    return np.asarray(sums.ravel() + added.ravel()).view(totals.dtype)
