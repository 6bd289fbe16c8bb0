"""Cooley and Tukey's recursion in the domain's own arithmetic, with a generator found by trial."""

from functools import cache
from typing import Any

import gmpy2
import numpy as np

from vyre_conform.cases.shapes import Calls, Generator
from vyre_conform.reference import Lanes

_GREATEST_FACTOR = 100
"""A proposed length has no greater prime factor, for which Python would take long."""


@cache
def _factors(number: int) -> list[int]:
    found, trial = [], 2
    while number > 1:
        trial = number if gmpy2.is_prime(number) else trial
        while number % trial:
            trial += 1
        found.append(trial)
        number //= trial
    return found


def _power(mul: Any, base: int, exponent: int) -> Any:
    if exponent == 0:
        return 1
    half = _power(mul, mul(base, base), exponent // 2)
    return mul(half, base) if exponent % 2 else half


@cache
def _generator(mul: Any, order: int) -> int:
    exponents = [(order - 1) // each for each in _factors(order - 1)]
    return next(x for x in range(1, order) if all(_power(mul, x, k) != 1 for k in exponents))


def _transform(domain: Any, x: Lanes, powers: Lanes) -> Lanes:
    if len(powers) == 1:
        return x
    radix = _factors(len(powers))[0]
    parts = _transform(domain, np.stack([x[..., k::radix] for k in range(radix)]), powers[::radix])
    total = np.tile(parts[-1], radix)
    for part in parts[-2::-1]:
        total = domain.add(domain.mul(total, powers), np.tile(part, radix))
    return total


def in_domain(domain: Any, x: Lanes, inverse: bool) -> object:
    n = x.shape[-1]
    root = _power(domain.mul, _generator(domain.mul, domain.ORDER), (domain.ORDER - 1) // n)
    root = domain.div(1, root) if inverse else root
    y = _transform(domain, x, domain.mul.accumulate(np.array([1] + [root] * (n - 1), object)))
    count = domain.add.reduce(np.ones(n, object))
    return domain.mul(y, domain.div(1, count)) if inverse else y


def calls(size: int, rng: Generator, domain: Any) -> Calls:
    """Proposes the longest line, the longest of a power of two, and a stack of any others."""
    size = size if domain.ORDER % 2 else min(size, 1000)  # Python multiplies polynomials slowly.
    lengths = {1}
    for factor in (each for each in _factors(domain.ORDER - 1) if each <= _GREATEST_FACTOR):
        lengths |= {each * factor for each in lengths if each * factor <= (size or 16)}
    for n in sorted({max(lengths), max(each for each in lengths if each.bit_count() == 1)}):
        yield [(size // n, n) if size // n != 1 else (n,)], {}
    n = int(rng.choice(sorted(lengths)))
    yield [(2, -(-min(size, 10_000) // (2 * n)), n)], {}
