"""The IR's float operators in Z3's theory of IEEE 754. Operands and results are bit vectors."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from vyre.ir import Type
from vyre_conform.smt.solver import z3


def _sort(type: Type) -> Any:
    return z3.FPSort(type.exponent_bits, type.fraction_bits + 1)


def _extreme(a: Any, b: Any, *, least: bool) -> Any:
    """Returns the minimum or maximum. Z3's own leave the order of the two zeros unspecified."""
    low, high = (a, b) if least else (b, a)
    wins = z3.Or(z3.fpLT(low, high), z3.And(z3.fpEQ(a, b), z3.fpIsNegative(low)))
    return z3.If(z3.Or(z3.fpIsNaN(b), wins), a, b)


ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": lambda *args: z3.fpAdd(z3.RNE(), *args),
    "sub": lambda *args: z3.fpSub(z3.RNE(), *args),
    "mul": lambda *args: z3.fpMul(z3.RNE(), *args),
    "div": lambda *args: z3.fpDiv(z3.RNE(), *args),
    "sqrt": lambda *args: z3.fpSqrt(z3.RNE(), *args),
    "fma": lambda *args: z3.fpFMA(z3.RNE(), *args),
    "min": partial(_extreme, least=True),
    "max": partial(_extreme, least=False),
}
COMPARISONS: dict[str, Callable[..., Any]] = {
    "eq": z3.fpEQ,
    "ne": z3.fpNEQ,
    "lt": z3.fpLT,
    "le": z3.fpLEQ,
    "gt": z3.fpGT,
    "ge": z3.fpGEQ,
}


def number(bits: Any, type: Type) -> Any:
    """Returns the Z3 float that has these bits."""
    return z3.fpBVToFP(bits, _sort(type))


def _bits_of(value: Any, type: Type) -> Any:
    """Returns the bits of a float, which for any NaN are the canonical ones."""
    nan = z3.BitVecVal(type.literal(math.nan), type.bits)
    return z3.If(z3.fpIsNaN(value), nan, z3.fpToIEEEBV(value))


def arithmetic(op: str, args: Sequence[Any], type: Type) -> Any:
    """Applies an operator of ARITHMETIC to bit vectors."""
    return _bits_of(ARITHMETIC[op](*(number(arg, type) for arg in args)), type)


def cast(bits: Any, source: Type, result: Type) -> Any:
    """Casts from or to a float type. It does not handle Bool results."""
    if result.floating:
        sort = _sort(result)
        if source.floating:
            return _bits_of(z3.fpFPToFP(z3.RNE(), number(bits, source), sort), result)
        convert = z3.fpSignedToFP if source.signed else z3.fpUnsignedToFP
        return _bits_of(convert(z3.RNE(), bits, sort), result)
    value, convert = number(bits, source), z3.fpToSBV if result.signed else z3.fpToUBV
    limits = (z3.BitVecVal(source.literal(x), source.bits) for x in (result.min, result.max + 1))
    low, high = (number(limit, source) for limit in limits)
    whole = convert(z3.RTZ(), value, z3.BitVecSort(result.bits))
    inside = z3.If(value <= low, result.min, z3.If(value >= high, result.max, whole))
    return z3.If(z3.fpIsNaN(value), 0, inside)


def rank(bits: Any, type: Type) -> Any:
    """Returns a signed number that orders floats as laws do: in totalOrder, with a single NaN."""
    size = bits & type.max >> 1
    nan = z3.BitVecVal(type.literal(math.nan), type.bits)
    return z3.If(size > type.literal(math.inf), nan, z3.If(bits < 0, ~size, size))
