"""The number theory that formulas need for finite fields of up to 2^64 elements."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import count

from vyre.spec import binary_polynomials

_WITNESSES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37)
"""With these, Miller and Rabin's test makes no mistake on 64 bits."""


@lru_cache(1024)
def is_prime(number: int) -> bool:
    """Returns whether a number below 2^64 is prime."""
    if number >> 64 > 0:
        raise OverflowError("over 64 bits")
    if number < 2 or any(number % each == 0 for each in _WITNESSES):
        return number in _WITNESSES
    twos = ((number - 1) & (1 - number)).bit_length() - 1
    rows = ([pow(each, number - 1 >> k, number) for k in range(1, twos + 1)] for each in _WITNESSES)
    return all(row[-1] == 1 or number - 1 in row for row in rows)


def _divisor_of(composite: int) -> int:
    """Pollard's rho, with Brent's search for the cycle. It takes about the fourth root in steps."""
    divisor = next((each for each in _WITNESSES if composite % each == 0), composite)
    shifts = count(1)
    while divisor == composite:
        shift, walker, steps, divisor = next(shifts), 2, 1, 1
        while divisor == 1:
            anchor, steps = walker, 2 * steps
            for _ in range(steps):
                walker = (walker * walker + shift) % composite
                if (divisor := math.gcd(walker - anchor, composite)) != 1:
                    break
    return divisor


@lru_cache(1024)
def prime_factors(number: int) -> tuple[int, ...]:
    """Returns the prime factors of a number from 1 to 2^64 - 1, ascending and with repeats."""
    if number < 1:
        raise ValueError("the number is not positive")
    if number == 1 or is_prime(number):
        return (number,) * (number > 1)
    divisor = _divisor_of(number)
    return tuple(sorted(prime_factors(divisor) + prime_factors(number // divisor)))


def nearest_divisors(number: int, target: int) -> tuple[int, ...]:
    """Returns a number's nearest divisors below a target and above it, where it has them."""
    factors, divisors = prime_factors(number), [1]
    for prime in {*factors}:
        divisors = [x * prime**k for k in range(factors.count(prime) + 1) for x in divisors]
    below = max((each for each in divisors if each < target), default=0)
    above = min((each for each in divisors if each > target), default=0)
    return tuple(filter(None, (below, above)))


def _least_generator(order: int, power: Callable[[int, int], int]) -> int:
    """An element generates the units unless it lies in a subgroup of prime index."""
    exponents = [(order - 1) // each for each in sorted({*prime_factors(order - 1)})]
    return next(x for x in range(1, order) if all(power(x, each) != 1 for each in exponents))


@lru_cache(1024)
def primitive_root(prime: int) -> int:
    """Returns the least generator of the nonzero residues modulo a prime."""
    if not is_prime(prime):
        raise ValueError("the modulus is not prime")
    return _least_generator(prime, partial(pow, mod=prime))


@lru_cache(1024)
def primitive_element(polynomial: int) -> int:
    """Returns the least generator of the nonzero residues modulo a polynomial over GF(2)."""
    if not binary_polynomials.is_irreducible(polynomial):
        raise ValueError("the polynomial is reducible")
    order = 1 << polynomial.bit_length() - 1
    return _least_generator(order, partial(binary_polynomials.power, modulus=polynomial))
