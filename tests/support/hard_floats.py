"""Operands on which float arithmetic is hard to round, and the CPU's own results for them."""

import ctypes
import ctypes.util

import numpy as np

from vyre.ir.floats import canonical
from vyre_conform.cases import witnesses

_DISTINCT_TIES = 20_000
"""The most significands of one kind that are solved for. More are the same at other scales."""


@np.errstate(all="ignore")
def operands(type, count, seed):
    """Three arrays. A quarter is random bits, and the rest hard cases in equal parts."""
    rng, each = np.random.default_rng(seed), count // 12
    kinds = (_awkward, _overlapping, _cancelling, _tied_sums, _at_the_limits, _exact)
    parts = [kind(type, each, rng) for kind in kinds]
    parts += [_near_ties(solve, type, each, rng) for solve in (_product, _quotient, _root)]
    parts.append([_any_bits(type, count - each * len(parts), rng) for _ in "abc"])
    return [np.concatenate(column).astype(type.dtype) for column in zip(*parts, strict=True)]


@np.errstate(all="ignore")
def by_the_cpu(op, a, b, c):
    """The bits of an operator's results, from NumPy or from the C library's fma."""
    if op == "fma":
        name, real = ("fma", ctypes.c_double) if a.itemsize == 8 else ("fmaf", ctypes.c_float)
        fma = ctypes.CFUNCTYPE(real, real, real, real)((name, _libm()))
        result = np.fromiter(map(fma, a.tolist(), b.tolist(), c.tolist()), a.dtype, len(a))
    else:
        binary = {"add": np.add, "mul": np.multiply, "div": np.divide, "mod": np.fmod}
        result = np.sqrt(a) if op == "sqrt" else binary[op](a, b)
    return canonical(result).view(f"u{a.itemsize}")


def _libm():
    return ctypes.CDLL(ctypes.util.find_library("m") or "ucrtbase")


def _any_bits(type, count, rng):
    return np.frombuffer(rng.bytes(count * type.size), type.dtype)


def _scaled(type, exponents, rng):
    """Random significands of either sign."""
    signs = rng.choice([-1, 1], len(exponents))
    return np.ldexp(rng.uniform(1, 2, len(exponents)) * signs, exponents).astype(type.dtype)


def _nudged(values, rng):
    """Up to two floats away."""
    bits = values.view(f"i{values.itemsize}")
    return (bits + rng.integers(-2, 3, len(bits)).astype(bits.dtype)).view(values.dtype)


def _awkward(type, count, rng):
    edges = witnesses.boundaries(type)
    columns = [witnesses.random(type, count, rng) for _ in "abc"]
    return [np.where(rng.random(count) < 0.4, rng.choice(edges, count), x) for x in columns]


def _overlapping(type, count, rng):
    reach = type.fraction_bits + 4
    return [_scaled(type, rng.integers(-reach, reach, count), rng) for _ in "abc"]


def _cancelling(type, count, rng):
    a = _scaled(type, rng.integers(-type.bias // 2 - 20, type.bias // 2, count), rng)
    b = _nudged(-a, rng)
    return a, b, _nudged(-a * b, rng)


def _tied_sums(type, count, rng):
    a = _scaled(type, rng.integers(-type.bias, type.bias + 1, count), rng)
    half = np.spacing(a) * rng.choice([-1.5, -0.5, 0.5, 1.5], count).astype(type.dtype)
    b = _nudged(half, rng)
    return a, b, _nudged(np.spacing(a * b) / 2, rng)


def _at_the_limits(type, count, rng):
    """Products and quotients that are subnormal, or that only just overflow or do not."""
    subnormal = rng.integers(-type.bias - type.fraction_bits - 2, -type.bias + 3, count)
    result = np.where(rng.random(count) < 0.7, subnormal, type.bias + rng.integers(-1, 2, count))
    first = result // 2 + rng.integers(-8, 9, count)
    second = (result - first) * rng.choice([-1, 1], count)
    return [_scaled(type, exponents, rng) for exponents in (first, second, result)]


def _exact(type, count, rng):
    """Perfect squares and exact quotients, and their neighbours."""
    root = rng.integers(1, 1 << (type.fraction_bits + 1) // 2, count).astype(type.dtype)
    return _nudged(root * root, rng), root, _nudged(-root * root * root, rng)


def _near_ties(solve, type, count, rng):
    """Integers whose exact result is a few units of twice the precision away from a tie."""
    precision, distinct = type.fraction_bits + 1, min(count, _DISTINCT_TIES)
    odds = (rng.integers(1 << precision - 1, 1 << precision, distinct) | 1).tolist()
    misses = (2 * rng.integers(-4, 4, distinct) + 1).tolist()
    solved = np.array([solve(precision, *each) for each in zip(odds, misses, strict=True)], float)
    a, b = (np.ldexp(np.resize(x, count), 2 * rng.integers(-20, 5, count)) for x in solved.T)
    return a, b, _scaled(type, rng.integers(-2 * precision, precision, count), rng)


def _product(precision, odd, miss):
    modulus = 1 << precision
    return odd, (modulus // 2 + miss) * pow(odd, -1, modulus) % modulus


def _quotient(precision, odd, miss):
    modulus = 2 << precision
    tie = miss * pow(odd, -1, modulus) % modulus
    return (tie * odd - miss) // modulus, odd


def _root(precision, odd, miss):
    """Lifts a root of a small number, a bit at a time, to one modulo a power of two."""
    rest, tie = 8 * miss * (odd % 4093) + 1, 1
    for bit in range(3, precision + 2):
        tie += ((tie * tie - rest) >> bit & 1) << bit - 1
    tie = max(tie, (2 << precision) - tie)
    return tie * tie - rest, odd
