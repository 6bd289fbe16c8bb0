"""Correctly rounded functions for references, from MPFR."""

from collections.abc import Callable
from typing import Any

import gmpy2
import numpy as np
from numpy.typing import DTypeLike

from vyre.ir.floats import canonical
from vyre.ir.types import TYPE_NAMED, Lanes

__all__ = ["WORKING_BITS", "context_of", "correctly_rounded"]

WORKING_BITS = 320
"""The precision for the steps of a function that MPFR lacks, all but the last."""


def context_of(dtype: DTypeLike) -> Any:
    """Returns the context in which MPFR rounds as a float type does, with its subnormals."""
    type = TYPE_NAMED[np.dtype(dtype).name]
    least = 2 - type.bias - type.fraction_bits
    digits = type.fraction_bits + 1
    return gmpy2.context(precision=digits, emin=least, emax=type.bias + 1, subnormalize=True)


def correctly_rounded(function: Callable[..., Any], *operands: Lanes) -> Lanes:
    """Returns a function of gmpy2 at each element, computed in the format of the operands.

    The function gets exact MPFR numbers. Each operation in it rounds as IEEE 754 does, with
    subnormals, unless it sets a context of its own.
    """
    arrays = np.broadcast_arrays(*operands)
    with context_of(arrays[0].dtype), np.errstate(invalid="ignore"):
        columns = (map(gmpy2.mpfr, each.astype(np.float64).ravel().tolist()) for each in arrays)
        results = [*map(float, map(function, *columns))]
    return canonical(np.array(results).astype(arrays[0].dtype).reshape(arrays[0].shape))
