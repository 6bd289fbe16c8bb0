"""Splits the value that Z3 chose for a product into factors that operands could have."""

import math

import gmpy2

_MAX_STEPS = 1 << 15
"""Enough for Pollard's method to split most numbers of 64 bits."""
_MAX_DIVISORS = 1 << 12


def factor_pair(value: int, left: range, right: range) -> tuple[int, int] | None:
    """Returns a number of each range with this product, if a short search finds two."""
    if value == 0:
        pairs = [(0, right[0]), (left[0], 0)]
    else:
        divisors = {1, -1}
        for factor in _factors(abs(value)):
            divisors |= {each * factor for each in sorted(divisors)[-_MAX_DIVISORS:]}
        pairs = [(each, value // each) for each in sorted(divisors)]
    return next(((a, b) for a, b in pairs if a in left and b in right), None)


def _factors(number: int) -> list[int]:
    """Returns factors whose product is the number. One that is hard to split is left whole."""
    if number > 1 and not gmpy2.is_prime(number) and (factor := _proper_factor(number)):
        return _factors(factor) + _factors(number // factor)
    return [number]


def _proper_factor(number: int) -> int | None:
    """Tries small primes, and then Pollard's rho method."""
    if small := next((each for each in range(2, 256) if number % each == 0), None):
        return small
    slow = fast = 2
    for _ in range(_MAX_STEPS):
        slow, fast = (slow**2 + 1) % number, ((fast**2 + 1) ** 2 + 1) % number
        if (common := math.gcd(slow - fast, number)) > 1:
            return common if common < number else None
    return None
