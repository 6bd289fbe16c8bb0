"""What the references of the complex functions share: MPC's results, and the bounds on an error."""

from collections.abc import Callable
from typing import Any

import gmpy2
import numpy as np
from numpy.typing import ArrayLike

from vyre.ir.types import Lanes
from vyre_conform.floats import canonical, distances, parts
from vyre_conform.mpfr import WORKING_BITS, context_of


def joined(real: Lanes, imag: ArrayLike) -> Lanes:
    """Returns the complex numbers that have these parts, bit for bit."""
    both = np.stack([real, np.broadcast_to(np.asarray(imag, real.dtype), real.shape)], -1)
    return both.view(f"c{2 * real.itemsize}").reshape(real.shape)


def by_mpc(function: Callable[..., Any], *operands: Lanes) -> Lanes:
    """Returns a function of gmpy2 at each element, with many more digits, and then rounded."""
    dtype = operands[0].dtype
    with gmpy2.context(precision=WORKING_BITS):
        results = [*map(function, *(map(gmpy2.mpc, each.tolist()) for each in operands))]
    rounded = context_of(operands[0].real.dtype).plus
    floats = [float(rounded(part)) for each in results for part in (each.real, each.imag)]
    return canonical(np.array(floats, float).view(complex).astype(dtype))


def near_in_each_part(actual: Lanes, exact: Lanes, *operands: Lanes) -> Lanes:
    """Returns where both parts are within 1 ULP."""
    ours, theirs = _with_signs_that_count(actual, exact, operands)
    is_near = (distances(ours, theirs) <= 1) & (np.signbit(ours) == np.signbit(theirs))
    return _in_both(is_near, actual)


def near_in_modulus(actual: Lanes, exact: Lanes, *operands: Lanes) -> Lanes:
    """Returns where both parts are within 1 ULP of the larger one."""
    ours, theirs = _with_signs_that_count(actual, exact, operands)
    larger = np.maximum(abs(exact.real), abs(exact.imag)).repeat(2)
    is_near = (abs(ours - theirs) <= np.spacing(larger)) & (larger > 0)
    return _in_both(is_near, actual) | near_in_each_part(actual, exact, *operands)


def _with_signs_that_count(
    actual: Lanes, exact: Lanes, operands: tuple[Lanes, ...]
) -> tuple[Lanes, Lanes]:
    """C leaves a sign open if a NaN has a say in it, or the angle of an infinity."""
    a = operands[0]
    is_open = np.isnan(a) | np.isnan(exact) | np.isinf(a.real) & np.isinf(a.imag)
    ours, theirs = (
        np.where(is_open.repeat(2) & ~_is_signed(a, exact), abs(parts(x)), parts(x))
        for x in (actual, exact)
    )
    return ours, theirs


def _is_signed(a: Lanes, exact: Lanes) -> Lanes:
    """With no NaN among the operand's parts, only a zero or an infinity can lack a sign."""
    return np.asarray(np.isfinite(parts(exact)) & (parts(exact) != 0) & ~np.isnan(a).repeat(2))


def _in_both(is_near: Lanes, actual: Lanes) -> Lanes:
    """A NaN must also be the canonical one."""
    bits = f"u{actual.real.itemsize}"
    is_canonical = parts(actual).view(bits) == parts(canonical(actual)).view(bits)
    return np.asarray((is_near & is_canonical).reshape(-1, 2).all(1))
