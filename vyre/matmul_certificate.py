"""Verifies the certificate of `tensor.matmul_certified` on the host, sharing no code with it."""

from collections.abc import Sequence

import numpy as np

from vyre.array import Array
from vyre.calls.host_values import HostValue, Operand, host_value
from vyre.errors import VyreError
from vyre.ir.types import Lanes
from vyre.spec.formula_functions import broadcast

TILE = 64


def check_skips(a: Operand, b: Operand, skipped: Operand) -> None:
    """Verifies that the pairs of tiles that a matrix product skipped contribute nothing to it.

    `a` and `b` are the operands: Arrays in a domain of residues, or plain integers, which wrap.
    `skipped` is the second result of `tensor.matmul_certified(a, b)`. A pair contributes nothing if
    the modulus divides the product of the two tiles' greatest common divisors. Returns None, and
    raises VyreError if a marked pair may contribute, or if the arguments do not fit one another.
    """
    plain = (each.numpy() if isinstance(each, Array) else each for each in (a, b, skipped))
    given = [host_value(each, "an argument") for each in plain]
    left, right, marks = (each.array for each in given)
    if min(left.ndim, right.ndim) < 2 or {left.dtype.kind, right.dtype.kind} - {"i", "u"}:
        raise VyreError("the operands are not matrices of integers", "pass those of the product")
    (rows, depth), columns = left.shape[-2:], right.shape[-1]
    batch = broadcast(left.shape[:-2], right.shape[:-2]) if depth == right.shape[-2] else None
    tiles = tuple(-(-extent // TILE) for extent in (rows, depth, columns))
    if batch is None or marks.shape != batch + tiles or marks.dtype != np.bool:
        problem = f"a certificate of {marks.dtype}{list(marks.shape)} does not fit the operands"
        raise VyreError(problem, "pass the second result of tensor.matmul_certified(a, b)")
    products = _divisors(left)[..., None] * _divisors(right)[..., None, :, :]
    if len(wrong := np.argwhere(marks & (products % _modulus(a, b, given[:2]) != 0))):
        problem = f"the tiles at {tuple(wrong[0].tolist())} are marked, and may add to the product"
        raise VyreError(problem, "do not trust the product; run `vyre certify` on its backend")


def _divisors(matrices: Lanes) -> Lanes:
    """Returns the greatest common divisor of each tile, as a Python integer."""
    for axis in (-1, -2):
        matrices = np.gcd.reduceat(matrices, np.arange(0, matrices.shape[axis], TILE), axis)
    return matrices.astype(object)


def _modulus(a: Operand, b: Operand, operands: Sequence[HostValue]) -> int:
    found = {each._declared.domain for each in (a, b) if isinstance(each, Array)} - {None}
    moduli = [domain._modulus for domain in filter(None, found)]
    if len(moduli) > 1 or None in moduli:
        raise VyreError("the operands are not residues of one modulus", "pass those of the product")
    sizes = [each.dtype.itemsize for each in operands if not each.weak] or [8]
    return next(filter(None, moduli), 1 << 8 * max(*sizes, 4))
