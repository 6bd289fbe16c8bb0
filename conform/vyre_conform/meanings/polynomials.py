"""The functions of meanings on polynomials over GF(2), whose coefficients are a number's bits."""

from vyre.spec.binary_polynomials import divide


def _product(a: int, b: int) -> int:
    total = 0
    while b:
        total, b = total ^ a * (b & -b), b & b - 1
    return total


def polynomial_mul(a: int, b: int, modulus: int) -> int:
    """Returns the remainder of a product, or 0 for a zero modulus. Signs are ignored."""
    return divide(_product(abs(a), abs(b)), abs(modulus))[1] if modulus else 0


def polynomial_div(a: int, b: int, modulus: int) -> int:
    """Returns the remainder of `a` times the inverse of `b`, or 0 if there is no inverse."""
    divisor, rest, factor, next_factor = abs(modulus), abs(b), 0, 1
    while rest:
        quotient, remainder = divide(divisor, rest)
        divisor, rest = rest, remainder
        factor, next_factor = next_factor, factor ^ _product(next_factor, quotient)
    return polynomial_mul(a, factor, modulus) if divisor == 1 else 0
