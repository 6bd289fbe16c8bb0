"""Polynomials over GF(2), each held as the integer whose bit k is its coefficient of x^k."""

from functools import lru_cache, reduce
from operator import xor

MAX_DEGREE = 64


def divide(dividend: int, divisor: int) -> tuple[int, int]:
    """Returns the quotient and the remainder of two polynomials."""
    if dividend < 0 or divisor <= 0:
        raise ValueError("a polynomial is negative, or the divisor is zero")
    quotient = 0
    while (shift := dividend.bit_length() - divisor.bit_length()) >= 0:
        quotient |= 1 << shift
        dividend ^= divisor << shift
    return quotient, dividend


def _square(polynomial: int) -> int:
    """The cross terms cancel, so each exponent doubles."""
    return int(f"{polynomial:b}", 4)


def power(base: int, exponent: int, modulus: int) -> int:
    """Returns the remainder of a power. It is quickest for a base of few terms."""
    shifts = [k for k in range(base.bit_length()) if base >> k & 1]
    result = 1
    for bit in f"{exponent:b}":
        result = _square(result)
        if bit == "1":
            result = reduce(xor, (result << k for k in shifts), 0)
        result = divide(result, modulus)[1]
    return result


def _gcd(a: int, b: int) -> int:
    while b:
        a, b = b, divide(a, b)[1]
    return a


@lru_cache(1024)
def is_irreducible(polynomial: int) -> bool:
    """Returns whether a polynomial is no constant, and no product of two of lower degree."""
    degree = polynomial.bit_length() - 1
    if degree > MAX_DEGREE:
        raise OverflowError(f"a degree over {MAX_DEGREE}")
    # Ben-Or's test: x^(2^k) + x is the product of the irreducibles whose degree divides k.
    x = raised = 0b10
    for _ in range(degree // 2):
        raised = divide(_square(raised), polynomial)[1]
        if _gcd(polynomial, raised ^ x) != 1:
            return False
    return polynomial > 1


def least_irreducible(degree: int) -> int:
    """Returns the least irreducible polynomial of a degree from 1 to 64."""
    if not 1 <= degree <= MAX_DEGREE:
        raise ValueError(f"the degree is not from 1 to {MAX_DEGREE}")
    return next(filter(is_irreducible, range((1 << degree) + 1, 2 << degree)))
